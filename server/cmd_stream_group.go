package server

import (
	"math"

	"cairn/types"
)

func init() {
	key := func(flags keyFlags) []keySpec { return []keySpec{keyAt(2, keyRW|flags)} }
	register("stream", []command{
		{name: "xgroup", arity: -2, summary: "Manages a stream's consumer groups.", subcommands: []command{
			{name: "create", arity: -5, flags: write | denyOOM, keys: key(keyInsert), event: "xgroup-create", run: xgroupCreate,
				usage: "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]", summary: "Creates a group that reads the entries after an ID."},
			{name: "setid", arity: -5, flags: write, keys: key(keyUpdate), event: "xgroup-setid", run: xgroupSetID,
				usage: "key group <id | $> [ENTRIESREAD entries-read]", summary: "Makes a group read on after an ID."},
			{name: "destroy", arity: 4, flags: write, keys: key(keyDelete), event: "xgroup-destroy", run: xgroupDestroy,
				usage: "key group", summary: "Deletes a group."},
			{name: "createconsumer", arity: 5, flags: write | denyOOM, keys: key(keyInsert), event: "xgroup-createconsumer", run: xgroupCreateConsumer,
				usage: "key group consumer", summary: "Adds a consumer to a group."},
			{name: "delconsumer", arity: 5, flags: write, keys: key(keyDelete), event: "xgroup-delconsumer", run: xgroupDeleteConsumer,
				usage: "key group consumer", summary: "Deletes a consumer and its pending entries, and counts those."},
			helpRow(),
		}},
	})
}

const errGroupNeedsKey replyError = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

// findGroup opens a stream and one of its groups. Either may be missing.
func (c *call) findGroup(key, name []byte) (group types.Group, found bool, err error) {
	stream, err := types.OpenStream(c.tx, key)
	if err != nil {
		return types.Group{Stream: stream}, false, err
	}
	group, found = stream.Group(name)
	return group, found, nil
}

// existingGroup ends its error for a missing key or group with context.
func (c *call) existingGroup(key, name []byte, context string) (types.Group, error) {
	group, found, err := c.findGroup(key, name)
	if err == nil && !found {
		err = errorf("NOGROUP No such key '%s' or consumer group '%s'%s", quoteArg(key, math.MaxInt), quoteArg(name, math.MaxInt), context)
	}
	return group, err
}

// subcommandGroup is the group that a subcommand of XGROUP or XINFO names.
func (c *call) subcommandGroup(noKey error) (types.Group, error) {
	group, found, err := c.findGroup(c.args[2], c.args[3])
	switch {
	case err != nil || found:
		return group, err
	case !group.Stream.Key.Exists():
		return group, noKey
	}
	return group, errorf("NOGROUP No such consumer group '%s' for key name '%s'",
		quoteArg(c.args[3], math.MaxInt), quoteArg(c.args[2], math.MaxInt))
}

func (c *call) parseGroupOptions(creating bool) (entriesRead int64, makeStream bool, err error) {
	entriesRead = types.UnknownEntriesRead
	for rest := c.args[5:]; err == nil && len(rest) > 0; rest = rest[1:] {
		switch {
		case creating && is(rest[0], "MKSTREAM"):
			makeStream = true
		case len(rest) > 1 && is(rest[0], "ENTRIESREAD"):
			rest = rest[1:]
			if entriesRead, err = parseInt(rest[0]); entriesRead < types.UnknownEntriesRead {
				err = replyError("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = c.errSubcommandSyntax()
		}
	}
	return entriesRead, makeStream, err
}

// placeGroup saves a group as having read up to an ID, or with "$" everything.
func (c *call) placeGroup(group *types.Group, id types.StreamID, entriesRead int64) {
	state := group.Stream.State()
	if is(c.args[4], "$") {
		id = state.LastID
	}
	if entriesRead > 0 {
		entriesRead = int64(min(uint64(entriesRead), uint64(state.EntriesAdded)))
	}
	group.LastID, group.EntriesRead = id, entriesRead
	group.Save()
	c.out.OK()
}

func xgroupCreate(c *call) error {
	entriesRead, makeStream, err := c.parseGroupOptions(true)
	if err != nil {
		return err
	}
	group, found, err := c.findGroup(c.args[2], c.args[3])
	id, invalid := parseID(c.args[4])
	switch {
	case err != nil:
		return err
	case !makeStream && !group.Stream.Key.Exists():
		return errGroupNeedsKey
	case len(c.args) > 8:
		return c.errSubcommandSyntax()
	case invalid != nil && !is(c.args[4], "$"):
		return invalid
	case found:
		return replyError("BUSYGROUP Consumer Group name already exists")
	}
	group = group.Stream.NewGroup(c.args[3])
	c.placeGroup(&group, id, entriesRead)
	return nil
}

func xgroupSetID(c *call) error {
	entriesRead, _, err := c.parseGroupOptions(false)
	if err != nil {
		return err
	}
	group, err := c.subcommandGroup(errGroupNeedsKey)
	id, invalid := parseIDOrEnd(c.args[4], 0)
	switch {
	case err != nil:
		return err
	case len(c.args) > 7:
		return c.errSubcommandSyntax()
	case invalid != nil && !is(c.args[4], "$"):
		return invalid
	}
	c.placeGroup(&group, id, entriesRead)
	return nil
}

func xgroupDestroy(c *call) error {
	group, found, err := c.findGroup(c.args[2], c.args[3])
	if !group.Stream.Key.Exists() {
		return errGroupNeedsKey
	}
	if found {
		group.Destroy()
	}
	c.out.Flag(found)
	return err
}

func xgroupCreateConsumer(c *call) error {
	group, err := c.subcommandGroup(errGroupNeedsKey)
	if err != nil {
		return err
	}
	_, found := group.Consumer(c.args[4])
	if !found {
		group.SaveConsumer(group.NewConsumer(c.args[4]))
		group.Save()
	}
	c.out.Flag(!found)
	return nil
}

func xgroupDeleteConsumer(c *call) error {
	group, err := c.subcommandGroup(errGroupNeedsKey)
	if err != nil {
		return err
	}
	pending := 0
	if consumer, found := group.Consumer(c.args[4]); found {
		pending = group.DeleteConsumer(consumer)
	}
	c.out.Int(pending)
	return nil
}
