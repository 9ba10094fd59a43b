package connection

import (
	"cmp"
	"errors"

	"cairn/server/acl"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/version"
)

func connectionRows() []command.Spec {
	const anytime = command.NoScript | command.Loading | command.Stale | command.Fast | command.NoAuth | command.AllowBusy
	return command.Group("connection", []command.Spec{
		{Name: "ping", Arity: -1, Flags: command.Fast, Tips: command.OnEveryShard,
			WhileSubscribed: true, ProbesHealth: true, Replay: command.ReplaySkip, Run: executor.Bind(ping),
			Usage: "[message]", Summary: "Answers PONG, or the message."},
		{Name: "select", Arity: 2, Flags: command.Loading | command.Stale | command.Fast, Replay: command.ReplayAlways, Run: executor.Bind(selectDB),
			Databases: command.ArgumentsAreDatabases,
			Usage:     "index", Summary: "Changes the connection's database."},
		{Name: "hello", Arity: -1, Flags: anytime, Secret: command.SecretAfter("AUTH", 2), Run: executor.Bind(hello),
			Usage: "[protover [AUTH username password] [SETNAME clientname]]", Summary: "Chooses the protocol and describes the server."},
		{Name: "auth", Arity: -2, Flags: anytime, Secret: command.SecretFrom(1), Run: executor.Bind(auth),
			Usage: "[username] password", Summary: "Logs the connection in, as the default user if none is named."},
		{Name: "echo", Arity: 2, Flags: command.Loading | command.Stale | command.Fast, Run: executor.Bind(echo), Usage: "message",
			Summary: "Answers with the message."},
		{Name: "quit", Arity: -1, Flags: anytime, ControlsTransaction: true, WhileSubscribed: true, Run: executor.Bind(quit),
			Summary: "Closes the connection."},
		{Name: "reset", Arity: 1, Flags: anytime, ControlsTransaction: true, WhileSubscribed: true, Run: executor.Bind(resetConnection),
			Summary: "Makes the connection as it was when new."},
	})
}

func ping(c *executor.Call) error {
	switch {
	case len(c.Args) > 2:
		return c.Spec.ErrArity()
	case c.Executor.Node.Disowned(): // Sentinel goes by this reply alone.
		return executor.ErrDisowned
	case c.Session.IsSentinel && c.Executor.Node.Yields():
		return command.Error("DAMAGED This primary has lost data, and waits for Sentinel to promote a replica.")
	case c.Session.InSubscribedMode() && c.Within != command.WithinScript:
		pongAsMessage(c)
	case len(c.Args) == 2:
		c.Out.Bulk(c.Args[1])
	default:
		c.Out.Status("PONG")
	}
	return nil
}

func selectDB(c *executor.Call) error {
	db, err := c.ParseDB(c.Args[1])
	if errors.Is(err, command.ErrDBIndex) {
		return cmp.Or(c.RefuseInCluster("SELECT"), err)
	} else if err != nil {
		return err
	}
	c.Session.DB = db
	c.Out.OK()
	return nil
}

func echo(c *executor.Call) error {
	c.Out.Bulk(c.Args[1])
	return nil
}

func quit(c *executor.Call) error {
	c.Session.Closing = true
	c.Out.OK()
	return nil
}

func resetConnection(c *executor.Call) error {
	c.Executor.Release(c.Session)
	c.TakePushes()
	c.Executor.Access.Reset(&c.Session.Login)
	c.Session.DB, c.Session.Name = 0, ""
	useRESP3(c, false)
	c.Out.Status("RESET")
	return nil
}

func useRESP3(c *executor.Call, on bool) {
	c.Session.UseRESP3(on)
	c.Out.RESP3 = on
}

func authenticate(c *executor.Call, name, password []byte) error {
	account := c.Executor.Access.Users.Authenticate(name, password)
	if account == nil {
		c.Executor.LogDenial(c.Session, c.Within, acl.Denial{Reason: acl.DeniedAuth, Object: string(c.Args[0]), Username: string(name)})
		return command.Error("WRONGPASS invalid username-password pair or user is disabled.")
	}
	c.Session.LogIn(account)
	return nil
}

func auth(c *executor.Call) error {
	user, password := []byte(acl.DefaultName), c.Args[len(c.Args)-1]
	switch {
	case len(c.Args) > 3:
		return command.ErrSyntax
	case len(c.Args) == 3:
		user = c.Args[1]
	case c.Executor.Access.Users.Default().User().NoPassword():
		return command.Error("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	if err := authenticate(c, user, password); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}

// handshake is what HELLO asks for.
type handshake struct {
	protocol    int64
	name        string
	credentials [][]byte // A user and a password, or nil.
}

// parse changes only what args mention.
func (h *handshake) parse(args [][]byte) (err error) {
	if len(args) == 0 {
		return nil
	}
	if h.protocol, err = command.ParseIntOr(args[0], command.Error("ERR Protocol version is not an integer or out of range")); err != nil {
		return err
	}
	if h.protocol != 2 && h.protocol != 3 {
		return command.Error("NOPROTO unsupported protocol version")
	}
	for rest := args[1:]; len(rest) > 0; {
		switch {
		case command.Is(rest[0], "AUTH") && len(rest) > 2:
			h.credentials, rest = rest[1:3], rest[3:]
		case command.Is(rest[0], "SETNAME") && len(rest) > 1:
			if err := checkClientName(rest[1]); err != nil {
				return err
			}
			h.name, rest = string(rest[1]), rest[2:]
		default:
			return command.Errorf("ERR Syntax error in HELLO option '%s'", command.QuoteArg(rest[0], len(rest[0])))
		}
	}
	return nil
}

func hello(c *executor.Call) error {
	h := handshake{protocol: 2, name: c.Session.Name}
	if c.Session.RESP3 {
		h.protocol = 3
	}
	if err := h.parse(c.Args[1:]); err != nil {
		return err
	}
	if h.credentials != nil {
		if err := authenticate(c, h.credentials[0], h.credentials[1]); err != nil {
			return err
		}
	}
	if !c.Session.Login.Authenticated() {
		return command.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	c.Session.Name = h.name
	useRESP3(c, h.protocol == 3)

	c.Out.Map(7)
	c.Out.TextField("server", "redis")
	c.Out.TextField("version", version.Redis)
	c.Out.IntField("proto", h.protocol)
	c.Out.IntField("id", c.Session.ID)
	c.Out.TextField("mode", c.Store.Mode().String())
	if c.Executor.IsPrimary() {
		c.Out.TextField("role", "master")
	} else {
		c.Out.TextField("role", "replica")
	}
	c.Out.BulkString("modules")
	c.Out.Array(0)
	return nil
}

// pongAsMessage answers PING in subscribed mode.
func pongAsMessage(c *executor.Call) {
	c.Out.Array(2)
	c.Out.BulkString("pong")
	if len(c.Args) > 1 {
		c.Out.Bulk(c.Args[1])
	} else {
		c.Out.Bulk(nil)
	}
}
