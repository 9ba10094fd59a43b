package connection

import (
	"slices"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/pause"
	"cairn/server/session"
	"cairn/server/waiting"
)

func clientRows() []command.Spec {
	const flags = command.NoScript | command.Loading | command.Stale
	varies := []string{"nondeterministic_output"}
	subcommands := append(trackingRows(), []command.Spec{
		{Name: "id", Arity: 2, Flags: flags, Run: executor.Bind(clientID), Summary: "Returns the connection's id."},
		{Name: "getname", Arity: 2, Flags: flags, Run: executor.Bind(clientGetName), Summary: "Returns the connection's name."},
		{Name: "setname", Arity: 3, Flags: flags, Tips: command.OnEveryNode, Run: executor.Bind(clientSetName),
			Usage: "connection-name", Summary: "Names the connection. An empty name removes it."},
		{Name: "setinfo", Arity: 4, Flags: flags, Tips: command.OnEveryNode, Run: executor.Bind(clientSetInfo),
			Usage: "<LIB-NAME libname | LIB-VER libver>", Summary: "Notes which client library the connection uses."},
		{Name: "info", Arity: 2, Flags: flags, Tips: varies, Run: executor.Bind(clientInfo), Summary: "Describes this connection."},
		{Name: "list", Arity: -2, Flags: command.Admin | flags, Tips: varies, Run: executor.Bind(clientList),
			Usage: "[TYPE type | ID client-id ...]", Summary: "Describes the connections, one on each line."},
		{Name: "kill", Arity: -3, Flags: command.Admin | flags, Run: executor.Bind(clientKill),
			Usage:   "<address | ID client-id | TYPE type | USER username | ADDR address | LADDR address | SKIPME yes-or-no | MAXAGE seconds> ...",
			Summary: "Closes the connections that pass every filter, or with only an address the one from there."},
		{Name: "pause", Arity: -3, Flags: command.Admin | flags, Run: executor.Bind(clientPause),
			Usage: "timeout [WRITE | ALL]", Summary: "Holds back all commands, or those that may write, for some milliseconds."},
		{Name: "unpause", Arity: 2, Flags: command.Admin | flags, Run: executor.Bind(clientUnpause), Summary: "Ends a pause."},
		{Name: "reply", Arity: 3, Flags: flags, Run: executor.Bind(clientReply),
			Usage: "<ON | OFF | SKIP>", Summary: "Turns replies on or off, or drops the next."},
		{Name: "no-evict", Arity: 3, Flags: command.Admin | flags, Run: executor.Bind(clientSwitch(func(a *session.State) *bool { return &a.NoEvict })),
			Usage: "<ON | OFF>", Summary: "Exempts the client from being closed for maxmemory-clients."},
		{Name: "no-touch", Arity: 3, Flags: flags, Run: executor.Bind(clientSwitch(func(a *session.State) *bool { return &a.NoTouch })),
			Usage: "<ON | OFF>", Summary: "Sets the flag T. No access is recorded anyway."},
		{Name: "unblock", Arity: -3, Flags: command.Admin | command.NoScript | command.Loading | command.Stale, Run: executor.Bind(clientUnblock),
			Usage: "client-id [TIMEOUT | ERROR]", Summary: "Ends another client's blocking command."},
		command.HelpRow(),
	}...)
	for i := range subcommands {
		subcommands[i].KeepsCaching = true
	}
	return command.Group("connection", []command.Spec{
		{Name: "client", Arity: -2, Summary: "Holds the commands about connections.", Subcommands: subcommands},
	})
}

func clientID(c *executor.Call) error {
	c.Out.Int64(c.Session.ID)
	return nil
}

func clientGetName(c *executor.Call) error {
	c.Out.BulkOrNull([]byte(c.Session.Name), c.Session.Name != "")
	return nil
}

// checkLabel allows only what can stand as one word in a list of clients.
func checkLabel(what string, label []byte) error {
	if slices.ContainsFunc(label, func(c byte) bool { return c < '!' || c > '~' }) {
		return command.Errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	}
	return nil
}

func checkClientName(name []byte) error { return checkLabel("Client names", name) }

func clientSetName(c *executor.Call) error {
	if err := checkClientName(c.Args[2]); err != nil {
		return err
	}
	c.Session.Name = string(c.Args[2])
	c.Out.OK()
	return nil
}

func clientSetInfo(c *executor.Call) error {
	attribute, value := c.Args[2], c.Args[3]
	field := &c.Session.LibraryName
	if command.Is(attribute, "LIB-VER") {
		field = &c.Session.LibraryVersion
	} else if !command.Is(attribute, "LIB-NAME") {
		return command.Errorf("ERR Unrecognized option '%s'", command.QuoteArg(attribute, len(attribute)))
	}
	if err := checkLabel(string(attribute), value); err != nil {
		return err
	}
	*field = string(value)
	c.Out.OK()
	return nil
}

func clientReply(c *executor.Call) error {
	switch o := c.Session; {
	case command.Is(c.Args[2], "ON"):
		o.RepliesOff, o.RepliesToSkip = false, 0
	case command.Is(c.Args[2], "OFF"):
		o.RepliesOff = true
	case command.Is(c.Args[2], "SKIP"):
		o.RepliesToSkip = 2 // This one, and the next.
	default:
		return command.ErrSyntax
	}
	c.Out.OK()
	return nil
}

func clientSwitch(flag func(*session.State) *bool) func(*executor.Call) error {
	return func(c *executor.Call) error {
		on := command.Is(c.Args[2], "ON")
		if !on && !command.Is(c.Args[2], "OFF") {
			return command.ErrSyntax
		}
		*flag(&c.Session.State) = on
		c.Out.OK()
		return nil
	}
}

func clientPause(c *executor.Call) error {
	mode := pause.Everything
	switch {
	case len(c.Args) > 4:
		return c.ErrSubcommandSyntax()
	case len(c.Args) == 3 || command.Is(c.Args[3], "ALL"):
	case command.Is(c.Args[3], "WRITE"):
		mode = pause.Writes
	default:
		return command.Error("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	duration, err := command.ParseMilliseconds(c.Args[2])
	if err != nil {
		return err
	}
	if duration > 0 {
		c.Executor.Pause.Begin(mode, duration)
		c.AfterRequest(c.Executor.Pause.AwaitLastWrite)
	}
	c.Out.OK()
	return nil
}

func clientUnpause(c *executor.Call) error {
	c.Executor.Pause.End()
	c.Out.OK()
	return nil
}

func clientUnblock(c *executor.Call) error {
	var outcome error
	switch {
	case len(c.Args) > 4:
		return c.ErrSubcommandSyntax()
	case len(c.Args) == 3 || command.Is(c.Args[3], "TIMEOUT"):
	case command.Is(c.Args[3], "ERROR"):
		outcome = command.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	default:
		return command.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	var w *waiting.Waiter
	if target := c.Executor.Sessions.Find(id); target != nil {
		w = target.Waiter.Load()
	}
	if w == nil || c.Within == command.TopLevel {
		c.Out.Flag(w != nil && w.Cancel(outcome))
		return nil
	}
	// The command may be on trial, waiting for the store that this EXEC holds.
	c.Executor.Life.Tasks.Go(func() { w.Cancel(outcome) })
	c.Out.Flag(true)
	return nil
}
