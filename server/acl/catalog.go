// Package acl holds users and their rules, in Redis's syntax. It knows no connections.
//
// A User never changes. An Account points to its user's current version, so a
// check takes no lock.
package acl

import (
	"slices"
	"strings"
)

// Command is a command or a subcommand. Its id is its index in the catalog.
type Command struct {
	Name       string // In lower case; "config|get" for a subcommand.
	Categories []string
}

// Catalog is the commands and categories that rules can name.
type Catalog struct {
	// OtherPrefixes begin names that rules may use, and that stand for nothing unless they are a command's.
	OtherPrefixes []string

	size int
	ids  map[string]int
	// members gives the ids that a name stands for: those of a command and its
	// subcommands, or of "@category".
	members map[string][]int
}

// NewCatalog indexes commands. A category may have none. Rules may also use
// otherNames; those that are not among commands then stand for nothing.
func NewCatalog(categories []string, commands []Command, otherNames ...string) *Catalog {
	c := &Catalog{size: len(commands), ids: map[string]int{}, members: map[string][]int{}}
	for _, name := range otherNames {
		c.members[name] = nil
	}
	for id, command := range commands {
		c.ids[command.Name] = id
		c.members[command.Name] = append(c.members[command.Name], id)
		if container, _, isSubcommand := strings.Cut(command.Name, "|"); isSubcommand {
			c.members[container] = append(c.members[container], id)
		}
	}
	for _, category := range categories {
		var ids []int
		for _, command := range commands {
			if slices.Contains(command.Categories, category) {
				ids = append(ids, c.members[command.Name]...)
			}
		}
		c.members["@"+category] = ids
	}
	return c
}

// find returns the ids that a name in a rule stands for.
func (c *Catalog) find(name string) (ids []int, known bool) {
	ids, known = c.members[name]
	return ids, known || !hasSpace(name) && slices.ContainsFunc(c.OtherPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Dialect is what the meaning of a rule depends on.
type Dialect struct {
	Catalog *Catalog
	// AllChannels gives every channel to new and reset users, and to new selectors.
	AllChannels bool
}

// Error says what is wrong with a rule, in Redis's words. It never repeats the
// rule, which may hold a password.
type Error string

func (e Error) Error() string { return string(e) }

const (
	errSyntax      Error = "Syntax error"
	errUnknownName Error = "Unknown command or category name in ACL"
	errAfterKeys   Error = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. " +
		"Try 'resetkeys' to start with an empty list of patterns"
	errAfterChannels Error = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. " +
		"Try 'resetchannels' to start with an empty list of channels"
	errNoSuchPassword Error = "The password you are trying to remove from the user does not exist"
	errBadHash        Error = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errFirstArgOfSub  Error = "Allowing first-arg of a subcommand is not supported"
	errUnmatched      Error = "Unmatched parenthesis in selector definition"
	errDatabaseRange  Error = "The provided database ID is out of range"
	errDuplicate      Error = "Duplicate user found. A user can only be defined once in config files"
	errBadName        Error = "Usernames can't contain spaces or null characters"
	errDefaultStays   Error = "The 'default' user cannot be removed"
)

// hasSpace reports whether text could not stand as one word of a line.
func hasSpace(text string) bool { return strings.ContainsAny(text, " \t\n\v\f\r\x00") }

// lower changes only ASCII, and leaves bytes that are not UTF-8 as they are.
func lower(text string) string {
	b := []byte(text)
	for i, c := range b {
		if c-'A' < 26 {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}
