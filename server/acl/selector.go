package acl

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Access is what a command does with a key's value, or what a pattern allows.
type Access uint8

// A command that needs neither, such as EXISTS, is content with either.
const (
	Read Access = 1 << iota
	Write
)

type keyPattern struct {
	glob   string
	access Access
}

func (p keyPattern) String() string {
	return [...]string{Read: "%R~", Write: "%W~", Read | Write: "~"}[p.access] + p.glob
}

// Selector is one set of permissions. A command must fit one selector wholly.
type Selector struct {
	allKeys, allChannels bool
	keys                 []keyPattern
	channels             []string
	// someDatabases limits the selector to databases, as Valkey's rules can. That list is sorted, and never changed in place.
	someDatabases bool
	databases     []int

	fromAll      bool             // Whether commandRules follow +@all, not -@all.
	commandRules []string         // In lower case, without those that later ones override.
	allowed      []bool           // By command id.
	firstArgs    map[int][]string // What lets a command through that is not allowed.
}

func newSelector(d Dialect) *Selector {
	return &Selector{allChannels: d.AllChannels, allowed: make([]bool, d.Catalog.size), firstArgs: map[int][]string{}}
}

func (s *Selector) clone() *Selector {
	next := *s
	next.keys, next.channels = slices.Clone(s.keys), slices.Clone(s.channels)
	next.commandRules, next.allowed = slices.Clone(s.commandRules), slices.Clone(s.allowed)
	next.firstArgs = maps.Clone(s.firstArgs)
	return &next
}

func (s *Selector) apply(catalog *Catalog, rule string) error {
	switch word := lower(rule); {
	case word == "allkeys" || word == "~*" || word == "resetkeys":
		s.allKeys, s.keys = word != "resetkeys", nil
	case word == "allchannels" || word == "&*" || word == "resetchannels":
		s.allChannels, s.channels = word != "resetchannels", nil
	case word == "allcommands" || word == "+@all":
		s.resetCommands(true)
	case word == "nocommands" || word == "-@all":
		s.resetCommands(false)
	case word == "alldbs" || word == "resetdbs":
		s.someDatabases, s.databases = word == "resetdbs", nil
	case strings.HasPrefix(word, "db="):
		return s.setDatabases(word[len("db="):])
	case word == "":
		return errSyntax
	case word[0] == '~' || word[0] == '%':
		return s.addKeys(rule)
	case word[0] == '&':
		return s.addChannels(rule[1:])
	case word[0] == '+' || word[0] == '-':
		return s.changeCommands(catalog, word)
	default:
		return errSyntax
	}
	return nil
}

var accessPrefixes = map[string]Access{"": Read | Write, "%r": Read, "%w": Write, "%rw": Read | Write, "%wr": Read | Write}

func (s *Selector) addKeys(rule string) error {
	prefix, glob, _ := strings.Cut(rule, "~")
	access := accessPrefixes[lower(prefix)]
	switch i := slices.IndexFunc(s.keys, func(p keyPattern) bool { return p.glob == glob }); {
	case s.allKeys:
		return errAfterKeys
	case access == 0 || hasSpace(glob):
		return errSyntax
	case i >= 0:
		s.keys[i].access |= access
	default:
		s.keys = append(s.keys, keyPattern{glob, access})
	}
	return nil
}

func (s *Selector) addChannels(glob string) error {
	switch {
	case s.allChannels:
		return errAfterChannels
	case hasSpace(glob):
		return errSyntax
	case !slices.Contains(s.channels, glob):
		s.channels = append(s.channels, glob)
	}
	return nil
}

func (s *Selector) setDatabases(list string) error {
	var databases []int
	for word := range strings.SplitSeq(list, ",") {
		db, err := strconv.ParseInt(word, 10, 32)
		if errors.Is(err, strconv.ErrSyntax) {
			return errSyntax
		} else if err != nil || db < 0 {
			return errDatabaseRange
		}
		databases = append(databases, int(db))
	}
	slices.Sort(databases)
	s.someDatabases, s.databases = true, slices.Compact(databases)
	return nil
}

func (s *Selector) resetCommands(allow bool) {
	s.fromAll, s.commandRules = allow, nil
	clear(s.firstArgs)
	for id := range s.allowed {
		s.allowed[id] = allow
	}
}

func (s *Selector) changeCommands(catalog *Catalog, rule string) error {
	allow, name := rule[0] == '+', rule[1:]
	ids, known := catalog.find(name)
	for _, id := range ids {
		s.allowed[id] = allow
		delete(s.firstArgs, id)
	}
	if !known {
		if !allow {
			return errUnknownName
		}
		if err := s.allowFirstArg(catalog, name); err != nil {
			return err
		}
	}
	s.commandRules = slices.DeleteFunc(s.commandRules, func(old string) bool {
		return old[1:] == name || strings.HasPrefix(old[1:], name+"|")
	})
	s.commandRules = append(s.commandRules, rule)
	return nil
}

// allowFirstArg takes a name such as "select|0".
func (s *Selector) allowFirstArg(catalog *Catalog, name string) error {
	bar := strings.LastIndexByte(name, '|')
	if bar < 0 {
		return errUnknownName
	}
	command, arg := name[:bar], name[bar+1:]
	switch id, known := catalog.ids[command]; {
	case !known:
		return errUnknownName
	case strings.Contains(command, "|"):
		return errFirstArgOfSub
	case arg == "":
		return errSyntax
	case len(catalog.members[command]) > 1: // It has subcommands, and this is none of them.
		return errUnknownName
	case hasSpace(arg):
		return errSyntax
	case !slices.Contains(s.firstArgs[id], arg):
		s.firstArgs[id] = append(slices.Clip(s.firstArgs[id]), arg)
	}
	return nil
}

// CommandRules describes the commands.
func (s *Selector) CommandRules() []string {
	base := "-@all"
	if s.fromAll {
		base = "+@all"
	}
	return append([]string{base}, s.commandRules...)
}

// KeyRules describes the keys.
func (s *Selector) KeyRules() (rules []string) {
	if s.allKeys {
		return []string{"~*"}
	}
	for _, pattern := range s.keys {
		rules = append(rules, pattern.String())
	}
	return rules
}

// ChannelRules describes the channels.
func (s *Selector) ChannelRules() (rules []string) {
	if s.allChannels {
		return []string{"&*"}
	}
	for _, glob := range s.channels {
		rules = append(rules, "&"+glob)
	}
	return rules
}

// DatabaseRules describes the databases. It is empty if all are allowed, so that Redis can read the description too.
func (s *Selector) DatabaseRules() []string {
	switch {
	case !s.someDatabases:
		return nil
	case len(s.databases) == 0:
		return []string{"resetdbs"}
	}
	var numbers []string
	for _, db := range s.databases {
		numbers = append(numbers, strconv.Itoa(db))
	}
	return []string{"db=" + strings.Join(numbers, ",")}
}

// rules make the selector again, whatever the dialect gives a new one.
func (s *Selector) rules() []string {
	rules := s.KeyRules()
	if i := slices.Index(rules, "~*"); i >= 0 && len(rules) > 1 {
		rules[i] = "%RW~*" // "~*" admits no pattern beside it.
	}
	if !s.allChannels {
		rules = append(rules, "resetchannels")
	}
	return slices.Concat(rules, s.ChannelRules(), s.DatabaseRules(), s.CommandRules())
}
