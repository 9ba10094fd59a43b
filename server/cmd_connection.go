package server

import (
	"cmp"
	"errors"
	"math"

	"cairn/server/acl"
)

func init() {
	const anytime = noScript | loading | stale | fast | noAuth | allowBusy
	register("connection", []command{
		{name: "ping", arity: -1, flags: fast, tips: onEveryShard, run: ping,
			usage: "[message]", summary: "Answers PONG, or the message."},
		{name: "select", arity: 2, flags: loading | stale | fast, run: selectDB,
			usage: "index", summary: "Changes the connection's database."},
		{name: "hello", arity: -1, flags: anytime, secret: secretAfter("AUTH", 2), run: hello,
			usage: "[protover [AUTH username password] [SETNAME clientname]]", summary: "Chooses the protocol and describes the server."},
		{name: "auth", arity: -2, flags: anytime, secret: secretFrom(1), run: auth,
			usage: "[username] password", summary: "Logs the connection in, as the default user if none is named."},
		{name: "echo", arity: 2, flags: loading | stale | fast, run: echo, usage: "message", summary: "Answers with the message."},
		{name: "quit", arity: -1, flags: anytime, controlsTransaction: true, run: quit, summary: "Closes the connection."},
		{name: "reset", arity: 1, flags: anytime, controlsTransaction: true, run: resetConnection, summary: "Makes the connection as it was when new."},
	})
}

func ping(c *call) error {
	switch {
	case len(c.args) > 2:
		return c.command.errArity()
	case c.server.replication.node.Disowned(): // Sentinel goes by this reply alone.
		return errDisowned
	case c.client.replication.isSentinel && c.server.replication.node.Yields():
		return errYields
	case c.client.inSubscribedMode() && c.within != withinScript:
		c.pongAsMessage()
	case len(c.args) == 2:
		c.out.Bulk(c.args[1])
	default:
		c.out.Status("PONG")
	}
	return nil
}

func (c *call) parseDB(arg []byte) (int, error) {
	db, err := parseIntBetween(arg, math.MinInt32, math.MaxInt32, nil)
	if err == nil && (db < 0 || db >= int64(c.server.store.Databases())) {
		err = errDBIndex
	}
	return int(db), err
}

func selectDB(c *call) error {
	db, err := c.parseDB(c.args[1])
	if errors.Is(err, errDBIndex) {
		return cmp.Or(c.refuseInCluster("SELECT"), err)
	} else if err != nil {
		return err
	}
	c.client.db = db
	c.out.OK()
	return nil
}

func echo(c *call) error {
	c.out.Bulk(c.args[1])
	return nil
}

func quit(c *call) error {
	c.client.closing = true
	c.out.OK()
	return nil
}

func resetConnection(c *call) error {
	c.client.release()
	c.takePushes()
	c.client.resetAccess()
	c.client.db, c.client.name = 0, ""
	c.useRESP3(false)
	c.out.Status("RESET")
	return nil
}

func (c *call) useRESP3(on bool) { c.client.resp3, c.out.RESP3 = on, on }

func auth(c *call) error {
	user, password := []byte(acl.DefaultName), c.args[len(c.args)-1]
	switch {
	case len(c.args) > 3:
		return errSyntax
	case len(c.args) == 3:
		user = c.args[1]
	case c.server.access.users.Default().User().NoPassword():
		return replyError("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	if err := c.authenticate(user, password); err != nil {
		return err
	}
	c.out.OK()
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
	if h.protocol, err = parseIntOr(args[0], replyError("ERR Protocol version is not an integer or out of range")); err != nil {
		return err
	}
	if h.protocol != 2 && h.protocol != 3 {
		return replyError("NOPROTO unsupported protocol version")
	}
	for rest := args[1:]; len(rest) > 0; {
		switch {
		case is(rest[0], "AUTH") && len(rest) > 2:
			h.credentials, rest = rest[1:3], rest[3:]
		case is(rest[0], "SETNAME") && len(rest) > 1:
			if err := checkClientName(rest[1]); err != nil {
				return err
			}
			h.name, rest = string(rest[1]), rest[2:]
		default:
			return errorf("ERR Syntax error in HELLO option '%s'", quoteArg(rest[0], len(rest[0])))
		}
	}
	return nil
}

func hello(c *call) error {
	h := handshake{protocol: 2, name: c.client.name}
	if c.client.resp3 {
		h.protocol = 3
	}
	if err := h.parse(c.args[1:]); err != nil {
		return err
	}
	if h.credentials != nil {
		if err := c.authenticate(h.credentials[0], h.credentials[1]); err != nil {
			return err
		}
	}
	if !c.client.access.authenticated {
		return replyError("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	c.client.name = h.name
	c.useRESP3(h.protocol == 3)

	c.out.Map(7)
	c.textField("server", "redis")
	c.textField("version", redisVersion)
	c.intField("proto", h.protocol)
	c.intField("id", c.client.id)
	c.textField("mode", c.server.store.Mode().String())
	c.textField("role", c.server.roleName())
	c.out.BulkString("modules")
	c.out.Array(0)
	return nil
}
