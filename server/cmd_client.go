package server

import "slices"

func init() {
	const flags = noScript | loading | stale
	varies := []string{"nondeterministic_output"}
	register("connection", []command{
		{name: "client", arity: -2, summary: "Holds the commands about connections.", subcommands: []command{
			{name: "id", arity: 2, flags: flags, run: clientID, summary: "Returns the connection's id."},
			{name: "getname", arity: 2, flags: flags, run: clientGetName, summary: "Returns the connection's name."},
			{name: "setname", arity: 3, flags: flags, tips: onEveryNode, run: clientSetName,
				usage: "connection-name", summary: "Names the connection. An empty name removes it."},
			{name: "setinfo", arity: 4, flags: flags, tips: onEveryNode, run: clientSetInfo,
				usage: "<LIB-NAME libname | LIB-VER libver>", summary: "Notes which client library the connection uses."},
			{name: "info", arity: 2, flags: flags, tips: varies, run: clientInfo, summary: "Describes this connection."},
			{name: "list", arity: -2, flags: admin | flags, tips: varies, run: clientList,
				usage: "[TYPE type | ID client-id ...]", summary: "Describes the connections, one on each line."},
			{name: "kill", arity: -3, flags: admin | flags, run: clientKill,
				usage:   "<address | ID client-id | TYPE type | USER username | ADDR address | LADDR address | SKIPME yes-or-no | MAXAGE seconds> ...",
				summary: "Closes the connections that pass every filter, or with only an address the one from there."},
			{name: "pause", arity: -3, flags: admin | flags, run: clientPause,
				usage: "timeout [WRITE | ALL]", summary: "Holds back all commands, or those that may write, for some milliseconds."},
			{name: "unpause", arity: 2, flags: admin | flags, run: clientUnpause, summary: "Ends a pause."},
			{name: "reply", arity: 3, flags: flags, run: clientReply,
				usage: "<ON | OFF | SKIP>", summary: "Turns replies on or off, or drops the next."},
			{name: "no-evict", arity: 3, flags: admin | flags, run: clientSwitch(func(a *activity) *bool { return &a.noEvict }),
				usage: "<ON | OFF>", summary: "Exempts the client from being closed for maxmemory-clients."},
			{name: "no-touch", arity: 3, flags: flags, run: clientSwitch(func(a *activity) *bool { return &a.noTouch }),
				usage: "<ON | OFF>", summary: "Sets the flag T. No access is recorded anyway."},
			helpRow(),
		}},
	})
}

func clientID(c *call) error {
	c.out.Int64(c.client.id)
	return nil
}

func clientGetName(c *call) error {
	c.out.BulkOrNull([]byte(c.client.name), c.client.name != "")
	return nil
}

// checkLabel allows only what can stand as one word in a list of clients.
func checkLabel(what string, label []byte) error {
	if slices.ContainsFunc(label, func(c byte) bool { return c < '!' || c > '~' }) {
		return errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	}
	return nil
}

func checkClientName(name []byte) error { return checkLabel("Client names", name) }

func clientSetName(c *call) error {
	if err := checkClientName(c.args[2]); err != nil {
		return err
	}
	c.client.name = string(c.args[2])
	c.out.OK()
	return nil
}

func clientSetInfo(c *call) error {
	attribute, value := c.args[2], c.args[3]
	field := &c.client.libraryName
	if is(attribute, "LIB-VER") {
		field = &c.client.libraryVersion
	} else if !is(attribute, "LIB-NAME") {
		return errorf("ERR Unrecognized option '%s'", quoteArg(attribute, len(attribute)))
	}
	if err := checkLabel(string(attribute), value); err != nil {
		return err
	}
	*field = string(value)
	c.out.OK()
	return nil
}

func clientReply(c *call) error {
	switch o := &c.client.operations; {
	case is(c.args[2], "ON"):
		o.repliesOff, o.repliesToSkip = false, 0
	case is(c.args[2], "OFF"):
		o.repliesOff = true
	case is(c.args[2], "SKIP"):
		o.repliesToSkip = 2 // This one, and the next.
	default:
		return errSyntax
	}
	c.out.OK()
	return nil
}

func clientSwitch(flag func(*activity) *bool) func(*call) error {
	return func(c *call) error {
		on := is(c.args[2], "ON")
		if !on && !is(c.args[2], "OFF") {
			return errSyntax
		}
		*flag(&c.client.operations.activity) = on
		c.out.OK()
		return nil
	}
}

func clientPause(c *call) error {
	mode := pausedAll
	switch {
	case len(c.args) > 4:
		return c.errSubcommandSyntax()
	case len(c.args) == 3 || is(c.args[3], "ALL"):
	case is(c.args[3], "WRITE"):
		mode = pausedWrites
	default:
		return replyError("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	duration, err := parseMilliseconds(c.args[2])
	if err != nil {
		return err
	}
	if duration > 0 {
		c.server.pauseClients(mode, duration)
		c.afterRequest(c.server.awaitLastWrite)
	}
	c.out.OK()
	return nil
}

func clientUnpause(c *call) error {
	p := &c.server.operations.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	c.server.endPause()
	c.out.OK()
	return nil
}
