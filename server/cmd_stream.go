package server

import (
	"cmp"
	"math"

	"cairn/codec"
	"cairn/types"
)

func init() {
	register("stream", []command{
		{name: "xlen", arity: 2, flags: readonly | fast, keys: firstKey(keyRO), run: xlen,
			usage: "key", summary: "Counts a stream's entries."},
		{name: "xrange", arity: -4, flags: readonly, keys: firstKey(keyRO | keyAccess), run: streamRangeCommand(false),
			usage: "key start end [COUNT count]", summary: "Returns a stream's entries between two IDs."},
		{name: "xrevrange", arity: -4, flags: readonly, keys: firstKey(keyRO | keyAccess), run: streamRangeCommand(true),
			usage: "key end start [COUNT count]", summary: "Returns a stream's entries between two IDs, newest first."},
		{name: "xdel", arity: -3, flags: write | fast, keys: firstKey(keyRW | keyDelete), run: xdel,
			usage: "key id ...", summary: "Deletes entries of a stream."},
		{name: "xdelex", arity: -5, flags: write | fast, keys: firstKey(keyRW | keyDelete), event: types.StreamBookkeeping, run: xdelex,
			usage: "key [KEEPREF | DELREF | ACKED] IDS numids id ...", summary: "Deletes entries of a stream, with regard to its groups."},
		{name: "xackdel", arity: -6, flags: write | fast, keys: firstKey(keyRW | keyUpdate | keyDelete), event: types.StreamBookkeeping, run: xackdel,
			usage: "key group [KEEPREF | DELREF | ACKED] IDS numids id ...", summary: "Acknowledges a group's pending entries and deletes them."},
		{name: "xsetid", arity: -3, flags: write | denyOOM | fast, keys: firstKey(keyRW | keyUpdate), run: xsetid,
			usage: "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]", summary: "Sets what a stream remembers of its past."},
		{name: "xcfgset", arity: -2, flags: write | fast, keys: firstKey(keyRW | keyUpdate), event: types.StreamBookkeeping, run: xcfgset,
			usage: "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]", summary: "Sets for how long, and for how many entries, a stream detects duplicates."},
	})
}

func (c *call) existingStream(name []byte) (types.Stream, error) {
	stream, err := types.OpenStream(c.tx, name)
	if !stream.Key.Exists() {
		err = types.ErrNoSuchKey
	}
	return stream, err
}

func xlen(c *call) error {
	stream, err := types.OpenStream(c.tx, c.args[1])
	if err == nil {
		c.out.Int(stream.Len())
	}
	return err
}

func streamRangeCommand(reverse bool) func(*call) error {
	return func(c *call) error {
		start, end := c.args[2], c.args[3]
		if reverse {
			start, end = end, start
		}
		low, high, err := parseIDInterval(start, end)
		count := int64(math.MaxInt64)
		for rest := c.args[4:]; err == nil && len(rest) > 0; rest = rest[2:] {
			if len(rest) < 2 || !is(rest[0], "COUNT") {
				return errSyntax
			}
			count, err = parseInt(rest[1])
		}
		if err != nil {
			return err
		}
		switch stream, err := types.OpenStream(c.tx, c.args[1]); {
		case err != nil:
			return err
		case count <= 0 && stream.Key.Exists():
			c.out.NullArray()
		default:
			c.streamRange(stream, low, high, reverse, int(count))
		}
		return nil
	}
}

func (c *call) streamRange(stream types.Stream, low, high types.StreamID, reverse bool, limit int) {
	start := c.out.Mark()
	c.out.Enclose(start, codec.Array, stream.Range(low, high, reverse, limit, c.streamEntry))
}

func xdel(c *call) error {
	stream, err := types.OpenStream(c.tx, c.args[1])
	if err != nil || !stream.Key.Exists() {
		c.out.Int(0)
		return err
	}
	return c.countIDs(c.args[2:], func(id types.StreamID) bool {
		return stream.Delete(id, types.KeepReferences) == types.EntryDeleted
	})
}

// referencesOption is KEEPREF, DELREF or ACKED, of which one may be given.
type referencesOption struct {
	references types.References
	given      bool
}

// take reports whether arg is the option.
func (o *referencesOption) take(arg []byte) bool {
	switch {
	case o.given:
		return false
	case is(arg, "DELREF"):
		o.references = types.DeleteReferences
	case is(arg, "ACKED"):
		o.references = types.OnlyAcknowledged
	case !is(arg, "KEEPREF"):
		return false
	}
	o.given = true
	return true
}

// cutCountedIDs splits arguments that begin with a number of IDs.
func cutCountedIDs(args [][]byte, most int64, badNumber, tooFew replyError) (ids, rest [][]byte, err error) {
	n, ok := codec.ParseInt(args[0])
	switch {
	case !ok || n < 1 || n > most:
		return nil, nil, badNumber
	case n >= int64(len(args)):
		return nil, nil, tooFew
	}
	return args[1 : 1+n], args[1+n:], nil
}

// deleteEntries is the body of XDELEX and XACKDEL. Unless possible, the IDs are not even read.
func (c *call) deleteEntries(stream types.Stream, args [][]byte, possible bool,
	remove func(types.StreamID, types.References) types.Deletion) (err error) {
	var option referencesOption
	var ids [][]byte
	for len(args) > 0 {
		if option.take(args[0]) {
			args = args[1:]
		} else if len(args) < 2 || !is(args[0], "IDS") {
			return errSyntax
		} else if ids, args, err = cutCountedIDs(args[1:], math.MaxInt64, "ERR Number of IDs must be a positive integer",
			"ERR The `numids` parameter must match the number of arguments"); err != nil {
			return err
		}
	}
	if ids == nil {
		return replyError("ERR IDS option is required")
	}
	c.out.Array(len(ids))
	length := stream.Len()
	for _, arg := range ids {
		switch id, err := parseID(arg); {
		case !possible:
			c.out.Int(int(types.EntryMissing))
		case err != nil:
			return err
		default:
			c.out.Int(int(remove(id, option.references)))
		}
	}
	if stream.Len() < length {
		stream.Key.Raise("xdel")
	}
	return nil
}

func xdelex(c *call) error {
	stream, err := types.OpenStream(c.tx, c.args[1])
	if err != nil {
		return err
	}
	return c.deleteEntries(stream, c.args[2:], stream.Key.Exists(), stream.Delete)
}

func xackdel(c *call) error {
	group, found, err := c.findGroup(c.args[1], c.args[2])
	if err != nil {
		return err
	}
	return c.deleteEntries(group.Stream, c.args[3:], found, group.AcknowledgeAndDelete)
}

func xsetid(c *call) error {
	lastID, err := parseID(c.args[2])
	added, maxDeleted := int64(-1), types.StreamID{}
	for rest := c.args[3:]; err == nil && len(rest) > 0; rest = rest[2:] {
		switch {
		case len(rest) > 1 && is(rest[0], "ENTRIESADDED"):
			if added, err = parseInt(rest[1]); added < 0 {
				return replyError("ERR entries_added must be positive")
			}
		case len(rest) > 1 && is(rest[0], "MAXDELETEDID"):
			if maxDeleted, err = parseID(rest[1]); lastID.Before(maxDeleted) {
				return replyError("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return errSyntax
		}
	}
	if err != nil {
		return err
	}
	stream, err := c.existingStream(c.args[1])
	if err != nil {
		return err
	}
	state := stream.State()
	switch {
	case lastID.Before(state.MaxDeletedID):
		return replyError("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case lastID.Before(stream.TopID()):
		return replyError("ERR The ID specified in XSETID is smaller than the target stream top item")
	case added >= int64(stream.Len()):
		state.EntriesAdded = added
	case added >= 0:
		return replyError("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	if state.LastID = lastID; maxDeleted != (types.StreamID{}) {
		state.MaxDeletedID = maxDeleted
	}
	stream.SetState(state)
	c.out.OK()
	return nil
}

func xcfgset(c *call) error {
	stream, err := c.existingStream(c.args[1])
	if err != nil {
		return err
	}
	if len(c.args) == 2 {
		return replyError("ERR At least one parameter must be specified")
	}
	var seconds, size int64
	for rest := c.args[2:]; len(rest) > 0; rest = rest[2:] {
		switch {
		case len(rest) > 1 && is(rest[0], "IDMP-DURATION"):
			err = parseStreamSetting(&seconds, rest[1], "IDMP-DURATION", 86400, "seconds")
		case len(rest) > 1 && is(rest[0], "IDMP-MAXSIZE"):
			err = parseStreamSetting(&size, rest[1], "IDMP-MAXSIZE", 10000, "entries")
		default:
			err = errSyntax
		}
		if err != nil {
			return err
		}
	}
	settings := stream.Idempotence()
	settings.Seconds, settings.MaxSize = cmp.Or(seconds, settings.Seconds), cmp.Or(size, settings.MaxSize)
	if settings != stream.Idempotence() {
		stream.SetIdempotence(settings)
	}
	c.out.OK()
	return nil
}

func parseStreamSetting(value *int64, arg []byte, name string, most int64, unit string) (err error) {
	if *value != 0 {
		return errorf("ERR %s specified multiple times", name)
	}
	if *value, err = parseInt(arg); err == nil && (*value < 1 || *value > most) {
		return errorf("ERR %s must be between 1 and %d %s", name, most, unit)
	}
	return err
}
