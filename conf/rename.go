package conf

import (
	"errors"
	"fmt"
	"strings"
)

// Rename is a `rename-command` directive. The server checks it, since only it knows the commands.
type Rename struct {
	Place string // Where it was given.
	From  string
	To    string // "" takes the command away. It serves as a password, so it is never shown.
}

const (
	sentByMigrate = "MIGRATE sends it under its usual name, so no key can be moved to this server"
	leavesCopies  = "cairn's own replicas and backups use CAIRN.FOLLOW and CAIRN.BACKUP, which give out all data too; " +
		"deny them with an ACL if that was the aim"
)

// renameWarnings are for the commands that cairn's nodes and tools send each other, always under their usual names.
var renameWarnings = map[string]string{
	"auth":         "replicas and MIGRATE send it under its usual name, so they cannot log in to this server",
	"cairn.follow": "replicas send it under its usual name, so none can follow this server",
	"cairn.backup": "cairn backup sends it under its usual name, so this server cannot be backed up",
	"select":       sentByMigrate, "restore": sentByMigrate, "restore-asking": sentByMigrate,
	"cairn.part": sentByMigrate, "cairn.stage": sentByMigrate, "cairn.commit": sentByMigrate,
	"sync": leavesCopies, "psync": leavesCopies,
}

func (l *loader) addRenames(d directive) error {
	lines := [][]string{d.words}
	if d.holdsLines() {
		lines = nil
		for _, line := range d.words {
			words, balanced := splitWords(line)
			if !balanced {
				return errQuotes
			}
			lines = append(lines, words)
		}
	}
	for _, words := range lines {
		if len(words) != 2 {
			return errors.New(`wrong number of arguments; give the command, and then its new name or ""`)
		}
		from := strings.ToLower(words[0])
		if consequence := renameWarnings[from]; consequence != "" {
			l.warn(d, fmt.Sprintf("%s is renamed, but %s", strings.ToUpper(from), consequence))
		}
		l.Config.Renames = append(l.Config.Renames, Rename{Place: d.place(), From: words[0], To: words[1]})
	}
	return nil
}
