package acl

import (
	"slices"

	"cairn/codec"
)

// Request is what one call of a command needs.
type Request struct {
	Command  int    // Its id in the catalog.
	FirstArg []byte // Empty if there is none.
	Keys     []Key
	Channels [][]byte
	// Patterns says that Channels are globs. A rule allows only the very same one.
	Patterns bool
	// AnyKey is what the call does to keys that it cannot name in advance.
	AnyKey Access
	// Databases are those that the call uses. A number that no database has stands for all of them.
	Databases []int
}

// Key is a key that a call names.
type Key struct {
	Name  []byte
	Needs Access
}

// Reason is why something was denied.
type Reason uint8

// Of two selectors' reasons, the greater is the more telling.
const (
	Allowed Reason = iota
	DeniedCommand
	DeniedDatabase
	DeniedKey
	DeniedChannel
	DeniedAuth
	DeniedCertificate
	// Reasons is how many there are.
	Reasons
)

// String is the reason's name in ACL LOG.
func (r Reason) String() string {
	return [Reasons]string{"allowed", "command", "database", "key", "channel", "auth", "tls-cert"}[r]
}

// Check returns Allowed, or else how the selector that came furthest failed.
// Index is that of the database, key or channel in the request.
func (u *User) Check(r *Request) (reason Reason, index int) {
	reason = DeniedCommand
	for _, s := range u.selectors {
		switch why, at := s.check(r); {
		case why == Allowed:
			return Allowed, 0
		case why > reason || why == reason && at > index:
			reason, index = why, at
		}
	}
	return reason, index
}

// MayHear reports whether some selector allows a channel, or a pattern of them.
func (u *User) MayHear(channel []byte, isPattern bool) bool {
	return slices.ContainsFunc(u.selectors, func(s *Selector) bool { return s.allowsChannel(channel, isPattern) })
}

func (s *Selector) check(r *Request) (Reason, int) {
	isFirstArg := func(arg string) bool { return len(arg) == len(r.FirstArg) && arg == lower(string(r.FirstArg)) }
	if !s.allowed[r.Command] && !slices.ContainsFunc(s.firstArgs[r.Command], isFirstArg) {
		return DeniedCommand, 0
	}
	for i, db := range r.Databases {
		if s.someDatabases && !slices.Contains(s.databases, db) {
			return DeniedDatabase, i
		}
	}
	for i, key := range r.Keys {
		if !s.allowsKeys(key.Needs, func(glob string) bool { return codec.MatchGlob([]byte(glob), key.Name) }) {
			return DeniedKey, i
		}
	}
	if r.AnyKey != 0 && !s.allowsKeys(r.AnyKey, func(glob string) bool { return glob == "*" }) {
		return DeniedKey, len(r.Keys)
	}
	for i, channel := range r.Channels {
		if !s.allowsChannel(channel, r.Patterns) {
			return DeniedChannel, i
		}
	}
	return Allowed, 0
}

func (s *Selector) allowsKeys(needs Access, covers func(glob string) bool) bool {
	return s.allKeys || slices.ContainsFunc(s.keys, func(p keyPattern) bool { return p.access&needs == needs && covers(p.glob) })
}

func (s *Selector) allowsChannel(channel []byte, isPattern bool) bool {
	return s.allChannels || slices.ContainsFunc(s.channels, func(glob string) bool {
		if isPattern {
			return glob == string(channel)
		}
		return codec.MatchGlob([]byte(glob), channel)
	})
}
