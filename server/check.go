package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"cairn/conf"
	"cairn/server/access"
	"cairn/server/commands"
	"cairn/server/role"
	"cairn/server/transport"
	"cairn/storage"
)

// Check adds to a report what only the server's parts can judge: commands, users, certificates and paths.
// It changes no file and opens no socket, so it can run beside the server that the settings are for.
func Check(report *conf.Report) {
	config, table := report.Config, commands.NewTable(commands.Parts{})
	users, problems := access.New(table, config)
	report.Warnings = append(report.Warnings, users.Warnings...)
	report.Problems = append(append(report.Problems, problems...), access.RenameCommands(table, config.Renames)...)

	if config.UnixSocket == "" && (len(config.Bind) == 0 || config.Port == 0 && config.TLS.Port == 0) {
		report.Blame(transport.ErrNothingToListenOn, "port", "bind")
	}
	report.Blame(new(transport.Network).LoadTLS(config), "tls-port")
	if config.UnixSocket != "" {
		_, err := transport.SocketGroup(config)
		report.Blame(err, "unixsocketgroup")
	}
	if info, err := os.Stat(config.Dir); err == nil && !info.IsDir() {
		report.Blame(fmt.Errorf("%s is not a directory; name one", config.Dir), "dir")
	}
	report.Blame(checkFolderOf(config, config.LogFile), "logfile")
	report.Blame(checkFolderOf(config, config.UnixSocket), "unixsocket")
	if config.Cluster.Enabled {
		_, err := role.BusPort(config)
		report.Blame(err, "cluster-enabled")
		report.Blame(checkNodeFile(config), "cluster-config-file", "cluster-enabled")
	}
}

// checkFolderOf requires a folder for a file that the server creates. A start makes dir, and no other.
func checkFolderOf(config *conf.Config, name string) error {
	folder := filepath.Dir(config.Path(name))
	if name == "" || strings.HasPrefix(config.Dir+"/", folder+"/") {
		return nil
	}
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no folder %s; create it, or choose another path", folder)
	}
	return nil
}

// redisNodeLine is how Redis's nodes.conf begins: a node's id, and its address.
var redisNodeLine = regexp.MustCompile(`^[0-9a-f]{40} \S*:\d+`)

// checkNodeFile catches Redis's own nodes.conf at a first start. Any other fault is for the cluster's node to judge.
func checkNodeFile(config *conf.Config) error {
	const headBytes = 512
	path := config.Path(config.Cluster.ConfigFile)
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }() // It was only read.
	head, _ := io.ReadAll(io.LimitReader(file, headBytes))
	if redisNodeLine.Match(bytes.TrimSpace(head)) && !storage.HasData(storage.Options{Dir: config.Dir}) {
		return fmt.Errorf("%s must be cairn's own, not Redis's; give cluster-config-file another name", path)
	}
	return nil
}
