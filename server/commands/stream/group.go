package stream

import (
	"math"

	"cairn/server/command"
	"cairn/types/stream"
)

func groupRows() []command.Spec {
	key := func(flags command.KeyFlags) []command.KeySpec {
		return []command.KeySpec{command.KeyAt(2, command.KeyRW|flags)}
	}
	return command.Group("stream", []command.Spec{
		{Name: "xgroup", Arity: -2, Summary: "Manages a stream's consumer groups.", Subcommands: []command.Spec{
			{Name: "create", Arity: -5, Flags: command.Write | command.DenyOOM, Keys: key(command.KeyInsert), Event: "xgroup-create", Run: xgroupCreate,
				Echo: echoPlace("CREATE", "MKSTREAM"), Usage: "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]", Summary: "Creates a group that reads the entries after an ID."},
			{Name: "setid", Arity: -5, Flags: command.Write, Keys: key(command.KeyUpdate), Event: "xgroup-setid", Run: xgroupSetID,
				Echo: echoPlace("SETID"), Usage: "key group <id | $> [ENTRIESREAD entries-read]", Summary: "Makes a group read on after an ID."},
			{Name: "destroy", Arity: 4, Flags: command.Write, Keys: key(command.KeyDelete), Event: "xgroup-destroy", Run: xgroupDestroy,
				Usage: "key group", Summary: "Deletes a group."},
			{Name: "createconsumer", Arity: 5, Flags: command.Write | command.DenyOOM, Keys: key(command.KeyInsert), Event: "xgroup-createconsumer",
				Run:   xgroupCreateConsumer,
				Usage: "key group consumer", Summary: "Adds a consumer to a group."},
			{Name: "delconsumer", Arity: 5, Flags: command.Write, Keys: key(command.KeyDelete), Event: "xgroup-delconsumer", Run: xgroupDeleteConsumer,
				Usage: "key group consumer", Summary: "Deletes a consumer and its pending entries, and counts those."},
			command.HelpRow(),
		}},
	})
}

const errGroupNeedsKey command.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

// findGroup opens a stream and one of its groups. Either may be missing.
func findGroup(c *command.Call, key, name []byte) (group stream.Group, found bool, err error) {
	s, err := stream.Open(c.Tx, key)
	if err != nil {
		return stream.Group{Stream: s}, false, err
	}
	group, found = s.Group(name)
	return group, found, nil
}

// existingGroup ends its error for a missing key or group with context.
func existingGroup(c *command.Call, key, name []byte, context string) (stream.Group, error) {
	group, found, err := findGroup(c, key, name)
	if err == nil && !found {
		err = command.Errorf("NOGROUP No such key '%s' or consumer group '%s'%s", command.QuoteArg(key, math.MaxInt), command.QuoteArg(name, math.MaxInt), context)
	}
	return group, err
}

// subcommandGroup is the group that a subcommand of XGROUP or XINFO names.
func subcommandGroup(c *command.Call, noKey error) (stream.Group, error) {
	group, found, err := findGroup(c, c.Args[2], c.Args[3])
	switch {
	case err != nil || found:
		return group, err
	case !group.Stream.Key.Exists():
		return group, noKey
	}
	return group, command.Errorf("NOGROUP No such consumer group '%s' for key name '%s'",
		command.QuoteArg(c.Args[3], math.MaxInt), command.QuoteArg(c.Args[2], math.MaxInt))
}

func parseGroupOptions(c *command.Call, creating bool) (entriesRead int64, makeStream bool, err error) {
	entriesRead = stream.UnknownEntriesRead
	for rest := c.Args[5:]; err == nil && len(rest) > 0; rest = rest[1:] {
		switch {
		case creating && command.Is(rest[0], "MKSTREAM"):
			makeStream = true
		case len(rest) > 1 && command.Is(rest[0], "ENTRIESREAD"):
			rest = rest[1:]
			entriesRead, err = command.ParseInt(rest[0])
			if entriesRead < stream.UnknownEntriesRead {
				err = command.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = c.ErrSubcommandSyntax()
		}
	}
	return entriesRead, makeStream, err
}

// placeGroup saves a group as having read up to an ID, or with "$" everything.
func placeGroup(c *command.Call, group *stream.Group, id stream.ID, entriesRead int64) {
	state := group.Stream.State()
	if command.Is(c.Args[4], "$") {
		id = state.LastID
	}
	if entriesRead > 0 {
		entriesRead = int64(min(uint64(entriesRead), uint64(state.EntriesAdded)))
	}
	group.LastID, group.EntriesRead = id, entriesRead
	group.Save()
	c.Out.OK()
}

// echoPlace makes the Echo of a subcommand that has placed a group. Valkey would not bound the count of entries read.
func echoPlace(subcommand string, options ...string) func(*command.Call) {
	return func(c *command.Call) {
		group, _, _ := findGroup(c, c.Args[2], c.Args[3]) // It has just been saved.
		group.EchoPlace(subcommand, options...)
	}
}

func xgroupCreate(c *command.Call) error {
	entriesRead, makeStream, err := parseGroupOptions(c, true)
	if err != nil {
		return err
	}
	group, found, err := findGroup(c, c.Args[2], c.Args[3])
	id, invalid := parseID(c.Args[4])
	switch {
	case err != nil:
		return err
	case !makeStream && !group.Stream.Key.Exists():
		return errGroupNeedsKey
	case len(c.Args) > 8:
		return c.ErrSubcommandSyntax()
	case invalid != nil && !command.Is(c.Args[4], "$"):
		return invalid
	case found:
		return command.Error("BUSYGROUP Consumer Group name already exists")
	}
	group = group.Stream.NewGroup(c.Args[3])
	placeGroup(c, &group, id, entriesRead)
	return nil
}

func xgroupSetID(c *command.Call) error {
	entriesRead, _, err := parseGroupOptions(c, false)
	if err != nil {
		return err
	}
	group, err := subcommandGroup(c, errGroupNeedsKey)
	id, invalid := parseIDOrEnd(c.Args[4], 0)
	switch {
	case err != nil:
		return err
	case len(c.Args) > 7:
		return c.ErrSubcommandSyntax()
	case invalid != nil && !command.Is(c.Args[4], "$"):
		return invalid
	}
	placeGroup(c, &group, id, entriesRead)
	return nil
}

func xgroupDestroy(c *command.Call) error {
	group, found, err := findGroup(c, c.Args[2], c.Args[3])
	if !group.Stream.Key.Exists() {
		return errGroupNeedsKey
	}
	if found {
		group.Destroy()
	}
	c.Out.Flag(found)
	return err
}

func xgroupCreateConsumer(c *command.Call) error {
	group, err := subcommandGroup(c, errGroupNeedsKey)
	if err != nil {
		return err
	}
	_, found := group.Consumer(c.Args[4])
	if !found {
		group.SaveConsumer(group.NewConsumer(c.Args[4]))
		group.Save()
	}
	c.Out.Flag(!found)
	return nil
}

func xgroupDeleteConsumer(c *command.Call) error {
	group, err := subcommandGroup(c, errGroupNeedsKey)
	if err != nil {
		return err
	}
	pending := 0
	if consumer, found := group.Consumer(c.Args[4]); found {
		pending = group.DeleteConsumer(consumer)
	}
	c.Out.Int(pending)
	return nil
}
