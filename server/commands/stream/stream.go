package stream

import (
	"cmp"
	"math"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types"
	"cairn/types/stream"
)

func streamRows() []command.Spec {
	return command.Group("stream", []command.Spec{
		{Name: "xlen", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: xlen,
			Usage: "key", Summary: "Counts a stream's entries."},
		{Name: "xrange", Arity: -4, Flags: command.ReadOnly, Keys: command.FirstKey(command.KeyRO | command.KeyAccess), Run: rangeCommand(false),
			Usage: "key start end [COUNT count]", Summary: "Returns a stream's entries between two IDs."},
		{Name: "xrevrange", Arity: -4, Flags: command.ReadOnly, Keys: command.FirstKey(command.KeyRO | command.KeyAccess), Run: rangeCommand(true),
			Usage: "key end start [COUNT count]", Summary: "Returns a stream's entries between two IDs, newest first."},
		{Name: "xdel", Arity: -3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyDelete), Run: xdel,
			Usage: "key id ...", Summary: "Deletes entries of a stream."},
		{Name: "xdelex", Arity: -5, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyDelete),
			Event: stream.EventBookkeeping, Run: xdelex,
			Echo: command.EchoToRedis, Usage: "key [KEEPREF | DELREF | ACKED] IDS numids id ...", Summary: "Deletes entries of a stream, with regard to its groups."},
		{Name: "xackdel", Arity: -6, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate | command.KeyDelete),
			Event: stream.EventBookkeeping, Lookups: command.LooksUpFirst, Run: xackdel,
			Echo: command.EchoToRedis, Usage: "key group [KEEPREF | DELREF | ACKED] IDS numids id ...", Summary: "Acknowledges a group's pending entries and deletes them."},
		{Name: "xsetid", Arity: -3, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate),
			Run:   xsetid,
			Usage: "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]", Summary: "Sets what a stream remembers of its past."},
		{Name: "xcfgset", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate),
			Event: stream.EventBookkeeping, Run: xcfgset,
			Echo: command.EchoToRedis, Usage: "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]", Summary: "Sets for how long, and for how many entries, a stream detects duplicates."},
		{Name: "xidmprecord", Arity: 5, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate),
			Event: stream.EventBookkeeping, Run: xidmprecord, RunReplayed: replayXidmprecord,
			Echo: command.EchoToRedis, Usage: "key producer token id", Summary: "Makes a producer's token stand for an entry, as XADD with IDMP does."},
	})
}

func existingStream(c *command.Call, name []byte) (stream.Stream, error) {
	s, err := stream.Open(c.Tx, name)
	if !s.Key.Exists() {
		err = types.ErrNoSuchKey
	}
	return s, err
}

func xlen(c *command.Call) error {
	s, err := stream.Open(c.Tx, c.Args[1])
	if err == nil {
		c.Out.Int(s.Len())
	}
	return err
}

func rangeCommand(reverse bool) func(*command.Call) error {
	return func(c *command.Call) error {
		start, end := c.Args[2], c.Args[3]
		if reverse {
			start, end = end, start
		}
		low, high, err := parseIDInterval(start, end)
		count := int64(math.MaxInt64)
		for rest := c.Args[4:]; err == nil && len(rest) > 0; rest = rest[2:] {
			if len(rest) < 2 || !command.Is(rest[0], "COUNT") {
				return command.ErrSyntax
			}
			count, err = command.ParseInt(rest[1])
		}
		if err != nil {
			return err
		}
		switch s, err := stream.Open(c.Tx, c.Args[1]); {
		case err != nil:
			return err
		case count <= 0 && s.Key.Exists():
			c.Out.NullArray()
		default:
			replyRange(c, s, low, high, reverse, int(count))
		}
		return nil
	}
}

func replyRange(c *command.Call, s stream.Stream, low, high stream.ID, reverse bool, limit int) {
	start := c.Out.Mark()
	c.Out.Enclose(start, codec.Array, s.Range(low, high, reverse, limit, entryWriter(c)))
}

func xdel(c *command.Call) error {
	s, err := stream.Open(c.Tx, c.Args[1])
	if err != nil || !s.Key.Exists() {
		c.Out.Int(0)
		return err
	}
	return countIDs(c, c.Args[2:], func(id stream.ID) bool {
		return s.Delete(id, stream.KeepReferences) == stream.EntryDeleted
	})
}

// referencesOption is KEEPREF, DELREF or ACKED, of which one may be given.
type referencesOption struct {
	references stream.References
	given      bool
}

// take reports whether arg is the option.
func (o *referencesOption) take(arg []byte) bool {
	switch {
	case o.given:
		return false
	case command.Is(arg, "DELREF"):
		o.references = stream.DeleteReferences
	case command.Is(arg, "ACKED"):
		o.references = stream.OnlyAcknowledged
	case !command.Is(arg, "KEEPREF"):
		return false
	}
	o.given = true
	return true
}

// cutCountedIDs splits arguments that begin with a number of IDs.
func cutCountedIDs(args [][]byte, most int64, badNumber, tooFew command.Error) (ids, rest [][]byte, err error) {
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
func deleteEntries(c *command.Call, s stream.Stream, args [][]byte, possible bool,
	remove func(stream.ID, stream.References) stream.Deletion) (err error) {
	var option referencesOption
	var ids [][]byte
	for len(args) > 0 {
		if option.take(args[0]) {
			args = args[1:]
		} else if len(args) < 2 || !command.Is(args[0], "IDS") {
			return command.ErrSyntax
		} else if ids, args, err = cutCountedIDs(args[1:], math.MaxInt64, "ERR Number of IDs must be a positive integer",
			"ERR The `numids` parameter must match the number of arguments"); err != nil {
			return err
		}
	}
	if ids == nil {
		return command.Error("ERR IDS option is required")
	}
	c.Out.Array(len(ids))
	length := s.Len()
	for _, arg := range ids {
		switch id, err := parseID(arg); {
		case !possible:
			c.Out.Int(int(stream.EntryMissing))
		case err != nil:
			return err
		default:
			c.Out.Int(int(remove(id, option.references)))
		}
	}
	if s.Len() < length {
		s.Key.Raise("xdel")
	}
	return nil
}

func xdelex(c *command.Call) error {
	s, err := stream.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	return deleteEntries(c, s, c.Args[2:], s.Key.Exists(), s.Delete)
}

func xackdel(c *command.Call) error {
	group, found, err := findGroup(c, c.Args[1], c.Args[2])
	if err != nil {
		return err
	}
	return deleteEntries(c, group.Stream, c.Args[3:], found, group.AcknowledgeAndDelete)
}

func xsetid(c *command.Call) error {
	lastID, err := parseID(c.Args[2])
	added, maxDeleted := int64(-1), stream.ID{}
	for rest := c.Args[3:]; err == nil && len(rest) > 0; rest = rest[2:] {
		switch {
		case len(rest) > 1 && command.Is(rest[0], "ENTRIESADDED"):
			added, err = command.ParseInt(rest[1])
			if added < 0 {
				return command.Error("ERR entries_added must be positive")
			}
		case len(rest) > 1 && command.Is(rest[0], "MAXDELETEDID"):
			maxDeleted, err = parseID(rest[1])
			if lastID.Before(maxDeleted) {
				return command.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return command.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	s, err := existingStream(c, c.Args[1])
	if err != nil {
		return err
	}
	state := s.State()
	switch {
	case lastID.Before(state.MaxDeletedID):
		return command.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case lastID.Before(s.TopID()):
		return command.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case added >= int64(s.Len()):
		state.EntriesAdded = added
	case added >= 0:
		return command.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	state.LastID = lastID
	if maxDeleted != (stream.ID{}) {
		state.MaxDeletedID = maxDeleted
	}
	s.SetState(state)
	c.Out.OK()
	return nil
}

func xcfgset(c *command.Call) error {
	s, err := existingStream(c, c.Args[1])
	if err != nil {
		return err
	}
	if len(c.Args) == 2 {
		return command.Error("ERR At least one parameter must be specified")
	}
	var seconds, size int64
	for rest := c.Args[2:]; len(rest) > 0; rest = rest[2:] {
		switch {
		case len(rest) > 1 && command.Is(rest[0], "IDMP-DURATION"):
			err = parseSetting(&seconds, rest[1], "IDMP-DURATION", stream.MaxTokenSeconds, "seconds")
		case len(rest) > 1 && command.Is(rest[0], "IDMP-MAXSIZE"):
			err = parseSetting(&size, rest[1], "IDMP-MAXSIZE", stream.MaxTokens, "entries")
		default:
			err = command.ErrSyntax
		}
		if err != nil {
			return err
		}
	}
	settings := s.Idempotence()
	settings.Seconds, settings.MaxSize = cmp.Or(seconds, settings.Seconds), cmp.Or(size, settings.MaxSize)
	if settings != s.Idempotence() {
		s.SetIdempotence(settings)
	}
	c.Out.OK()
	return nil
}

func parseSetting(value *int64, arg []byte, name string, most int64, unit string) (err error) {
	if *value != 0 {
		return command.Errorf("ERR %s specified multiple times", name)
	}
	if *value, err = command.ParseInt(arg); err == nil && (*value < 1 || *value > most) {
		return command.Errorf("ERR %s must be between 1 and %d %s", name, most, unit)
	}
	return err
}

func xidmprecord(c *command.Call) error {
	producer, token := c.Args[2], c.Args[3]
	id, err := parseID(c.Args[4])
	switch {
	case err != nil:
		return err
	case len(producer) == 0:
		return command.Error("ERR producer ID must be non-empty")
	case len(token) == 0:
		return command.Error("ERR idempotent ID must be non-empty")
	}
	s, err := existingStream(c, c.Args[1])
	if err != nil {
		return err
	} else if !s.Has(id) {
		return command.Error("ERR No such message in stream")
	}
	if earlier, kept := s.EntryOf(producer, token); !kept {
		s.Remember(producer, token, id)
	} else if earlier != id {
		return command.Error("ERR IID already exists for this producer with a different stream ID")
	}
	c.Out.OK()
	return nil
}
