package server

import (
	"crypto/tls"
	_ "embed"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"cairn/conf"
	"cairn/server/acl"
	"cairn/server/pubsub"
)

// accessControl is the server's users, and its side of TLS.
type accessControl struct {
	catalog *acl.Catalog
	users   *acl.Registry
	denials acl.Log
	fileMu  sync.Mutex // Orders ACL LOAD and ACL SAVE.

	tls        atomic.Pointer[tls.Config] // Nil until tls-port is set.
	handshakes atomic.Int64               // Those under way.
}

// clientAccess is who a client is.
type clientAccess struct {
	account       atomic.Pointer[acl.Account]
	authenticated bool // Only the client's own goroutine uses it.
}

//go:embed redis-commands.txt
var redisCommands string

// redisCommandNames includes those that cairn lacks, which ACL files name too.
func redisCommandNames() []string {
	_, names, _ := strings.Cut(redisCommands, "\n") // The first line is a comment.
	return strings.Fields(names)
}

// startAccess makes the users that the settings define.
func (s *Server) startAccess(config *conf.Config) error {
	commands := make([]acl.Command, len(allCommands))
	for i, row := range allCommands {
		commands[i] = acl.Command{Name: row.fullName, Categories: row.aclCategories().names()}
	}
	a := &s.access
	a.catalog = acl.NewCatalog(categoryNames, commands, redisCommandNames()...)
	a.users = acl.NewRegistry(a.dialect(config), config.RequirePass)
	if config.ACLFile != "" {
		if len(config.Users) > 0 {
			return errors.New(config.Users[0].Place + ": users are defined either by aclfile or by user lines, not by both")
		}
		return a.loadFile(config)
	}
	draft := acl.NewDraft(a.dialect(config))
	for _, line := range config.Users {
		if err := draft.Add(line.Place, line.Name, line.Rules); err != nil {
			return err
		}
	}
	a.users.Replace(draft, config.RequirePass)
	return nil
}

func (s *Server) reconfigureAccess(previous, next *conf.Config) {
	if next.RequirePass != previous.RequirePass {
		s.access.users.RequirePassword(s.access.dialect(next), next.RequirePass)
	}
}

func (a *accessControl) dialect(config *conf.Config) acl.Dialect {
	return acl.Dialect{Catalog: a.catalog, AllChannels: config.ACLPubSubDefault == "allchannels"}
}

func (a *accessControl) loadFile(config *conf.Config) error {
	a.fileMu.Lock()
	defer a.fileMu.Unlock()
	draft, err := acl.ReadFile(a.dialect(config), config.Path(config.ACLFile))
	if err == nil {
		a.users.Replace(draft, config.RequirePass)
	}
	return err
}

func (a *accessControl) saveFile(config *conf.Config) error {
	a.fileMu.Lock()
	defer a.fileMu.Unlock()
	return acl.WriteFile(config.Path(config.ACLFile), a.users.Users())
}

// userLines is the users as lines of the configuration file, quoted and without
// line ends. There are none if aclfile holds the users.
func (s *Server) userLines() (lines []string) {
	if s.config.Load().ACLFile != "" {
		return nil
	}
	for _, user := range s.access.users.Users() {
		lines = append(lines, user.ConfigLine())
	}
	return lines
}

// isOpen reports whether a client may act as the default user without logging in.
func (a *accessControl) isOpen() bool {
	user := a.users.Default().User()
	return user.Enabled() && user.NoPassword()
}

// resetAccess makes the client the default user, when it is new and on RESET.
func (c *client) resetAccess() {
	c.access.account.Store(c.server.access.users.Default())
	c.access.authenticated = c.server.access.isOpen()
}

func (c *client) mustAuthenticate() bool { return !c.access.authenticated && !c.server.access.isOpen() }

// user is the current version of the client's user. Any goroutine may call it.
func (c *client) user() *acl.User { return c.access.account.Load().User() }

// userName names the client's user. Any goroutine may call it.
func (c *client) userName() string { return c.user().Name() }

func (c *client) logIn(account *acl.Account) {
	c.access.account.Store(account)
	c.access.authenticated = true
	// Whoever deleted it just now may have looked for its clients already.
	c.closing = c.closing || account.Deleted()
}

func (c *call) authenticate(name, password []byte) error {
	account := c.server.access.users.Authenticate(name, password)
	if account == nil {
		c.client.logDenial(acl.Denial{Reason: acl.DeniedAuth, Context: c.client.denialContext(c.within), Object: string(c.args[0]), Username: string(name)})
		return replyError("WRONGPASS invalid username-password pair or user is disabled.")
	}
	c.client.logIn(account)
	return nil
}

// dismissClients follows a change of users. It disconnects the clients that have
// lost their user or a channel that they listen to, the caller's own after its reply.
func (c *call) dismissClients() {
	for _, other := range c.server.clients.all() {
		switch {
		case other.mayStay():
		case other == c.client:
			other.closing = true
		default:
			other.interrupt(0)
		}
	}
}

// mayStay may be called by any goroutine.
func (c *client) mayStay() bool {
	account := c.access.account.Load()
	user := account.User()
	if user.Unrestricted() || !c.isSubscriber() {
		return !account.Deleted()
	}
	for _, kind := range []pubsub.Kind{pubsub.Channel, pubsub.Pattern, pubsub.ShardChannel} {
		for _, name := range c.server.messaging.hub.Subscriptions(&c.messaging.subscriber, kind) {
			if !user.MayHear([]byte(name), kind == pubsub.Pattern) {
				return false
			}
		}
	}
	return true
}

// recheckSubscription follows a command that subscribed. The user may have lost
// the channel since the command was authorized, too early for dismissClients to see it.
func (c *call) recheckSubscription() {
	if !c.permits(c.command, c.args) && !c.client.mayStay() {
		c.client.interrupt(0)
	}
}

// passes is the check of enable-protected-configs and enable-debug-command.
func (c *client) passes(gate conf.Gate) bool { return gate.Admits(isLocal(c.conn.RemoteAddr())) }

// admitDebug returns the error of DEBUG for a client that may not run it.
func (c *client) admitDebug() error {
	if c.passes(c.server.config.Load().EnableDebugCommand) {
		return nil
	}
	return replyError(`ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", you can run it from a ` +
		"local connection, otherwise you need to set this option in the configuration file, and then restart the server.")
}
