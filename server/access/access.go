// Package access decides who a client is and what it may do. It applies the rules of
// server/acl to the command table and to the server's settings.
package access

import (
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/conf"
	"cairn/server/acl"
	"cairn/server/command"
	"cairn/server/transport"
)

// Control is a server's users.
type Control struct {
	Users   *acl.Registry
	Denials acl.Log
	// Warnings are about the users that the settings defined.
	Warnings []string

	catalog *acl.Catalog
	fileMu  sync.Mutex // Orders ACL LOAD and ACL SAVE.
}

// New makes the users that the settings define. It is of use only if there are no problems.
func New(table *command.Table, config *conf.Config) (a *Control, problems []error) {
	a = &Control{catalog: newCatalog(table)}
	a.Users = acl.NewRegistry(a.Dialect(config), config.RequirePass)
	draft := acl.NewDraft(a.Dialect(config))
	for _, line := range config.Users {
		draft.Add(line.Place, line.Name, line.Rules)
	}
	if config.ACLFile != "" {
		if len(config.Users) > 0 {
			problems = append(problems, errors.New(config.Users[0].Place+
				": users are defined either by aclfile or by user lines, not by both; move the user lines into that file"))
		}
		draft.AddFile(config.Path(config.ACLFile))
	}
	a.Users.Replace(draft, config.RequirePass)
	a.Warnings = draft.Warnings()
	return a, append(problems, draft.Problems()...)
}

// Reconfigure follows CONFIG SET.
func (a *Control) Reconfigure(previous, next *conf.Config) {
	if next.RequirePass != previous.RequirePass {
		a.Users.RequirePassword(a.Dialect(next), next.RequirePass)
	}
}

// Dialect is how rules are read under the settings.
func (a *Control) Dialect(config *conf.Config) acl.Dialect {
	return acl.Dialect{Catalog: a.catalog, AllChannels: config.ACLPubSubDefault == "allchannels"}
}

// LoadFile replaces the users with those of aclfile, if all of it is valid.
func (a *Control) LoadFile(config *conf.Config) error {
	a.fileMu.Lock()
	defer a.fileMu.Unlock()
	draft, err := acl.ReadFile(a.Dialect(config), config.Path(config.ACLFile))
	if err == nil {
		a.Users.Replace(draft, config.RequirePass)
	}
	return err
}

// SaveFile writes the users to aclfile.
func (a *Control) SaveFile(config *conf.Config) error {
	a.fileMu.Lock()
	defer a.fileMu.Unlock()
	return acl.WriteFile(config.Path(config.ACLFile), a.Users.Users())
}

// ConfigLines is the users as lines of the configuration file, quoted and without
// line ends. There are none if aclfile holds the users.
func (a *Control) ConfigLines(config *conf.Config) (lines []string) {
	if config.ACLFile != "" {
		return nil
	}
	for _, user := range a.Users.Users() {
		lines = append(lines, user.ConfigLine())
	}
	// A line for the default user would override later edits of requirepass, so it needs a reason.
	implied := acl.NewRegistry(a.Dialect(config), config.RequirePass).Default().User().ConfigLine()
	return slices.DeleteFunc(lines, func(line string) bool { return line == implied })
}

// IsOpen reports whether a client may act as the default user without logging in.
func (a *Control) IsOpen() bool {
	user := a.Users.Default().User()
	return user.Enabled() && user.NoPassword()
}

// Shuns reports whether protected mode turns a peer away.
func (a *Control) Shuns(peer net.Addr, config *conf.Config) bool {
	return config.ProtectedMode && a.Users.Default().User().NoPassword() && !transport.IsLocal(peer)
}

// Login is who a client is.
type Login struct {
	account       atomic.Pointer[acl.Account]
	authenticated bool // Only the goroutine that runs the client's commands uses it.
}

// Reset makes a client the default user, when it is new and on RESET.
func (a *Control) Reset(l *Login) {
	l.account.Store(a.Users.Default())
	l.authenticated = a.IsOpen()
}

// MustAuthenticate reports whether the client has yet to log in.
func (a *Control) MustAuthenticate(l *Login) bool { return !l.authenticated && !a.IsOpen() }

// Become logs the client in.
func (l *Login) Become(account *acl.Account) {
	l.account.Store(account)
	l.authenticated = true
}

// Authenticated is false for a client that came while a password was needed, and has given none.
func (l *Login) Authenticated() bool { return l.authenticated }

// Account may be asked by any goroutine.
func (l *Login) Account() *acl.Account { return l.account.Load() }

// User is the current version of the client's user. Any goroutine may ask.
func (l *Login) User() *acl.User { return l.Account().User() }
