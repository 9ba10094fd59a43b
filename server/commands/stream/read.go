package stream

import (
	"math"
	"slices"
	"time"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types/stream"
)

func readRows() []command.Spec {
	streamsFrom := func(index int) []command.KeySpec {
		return []command.KeySpec{{Flags: command.KeyRO | command.KeyAccess, Index: index, Keyword: "STREAMS", Last: -1, Step: 1, Share: 2}}
	}
	return command.Group("stream", []command.Spec{
		{Name: "xread", Arity: -4, Flags: command.ReadOnly | command.Blocking, Keys: streamsFrom(1), Run: xread,
			Usage: "[COUNT count] [BLOCK milliseconds] STREAMS key ... id ...", Summary: "Returns the entries after an ID in each of several streams."},
		{Name: "xreadgroup", Arity: -7, Flags: command.Write | command.Blocking, Keys: streamsFrom(4), Run: xreadgroup,
			Echo: command.EchoedWithin, Usage: "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key ... id ...",
			Summary: "Gives a consumer entries that its group has not read, or its own pending ones."},
	})
}

// readRequest is the arguments of XREAD and XREADGROUP.
type readRequest struct {
	keys, ids       [][]byte
	limit           int
	blocks          bool
	timeout         time.Duration
	grouped         bool
	group, consumer []byte
	claims          bool
	minIdle         int64
	noAck           bool
}

func (r *readRequest) parse(c *command.Call, forGroup bool) (err error) {
	r.limit = math.MaxInt
	for rest := c.Args[1:]; len(rest) > 0; {
		option, valued, groupOption, taken := rest[0], len(rest) > 1, "", 2
		switch {
		case valued && command.Is(option, "STREAMS"):
			return r.parseStreams(c, rest[1:], forGroup)
		case valued && command.Is(option, "COUNT"):
			var count int64
			count, err = command.ParseInt(rest[1])
			r.limit = countOrAll(count)
		case valued && command.Is(option, "BLOCK"):
			r.blocks = true
			r.timeout, err = parseBlockTime(c, rest[1])
		case valued && command.Is(option, "CLAIM"):
			groupOption, r.claims = "CLAIM", true
			r.minIdle, err = command.ParseIntOr(rest[1], command.Error("ERR min-idle-time is not an integer or out of range"))
			if r.minIdle < 0 {
				err = command.Error("ERR min-idle-time must be a positive integer")
			}
		case len(rest) > 2 && command.Is(option, "GROUP"):
			groupOption, r.grouped, r.group, r.consumer, taken = "GROUP", true, rest[1], rest[2], 3
		case command.Is(option, "NOACK"):
			groupOption, r.noAck, taken = "NOACK", true, 1
		default:
			return command.ErrSyntax
		}
		if groupOption != "" && !forGroup {
			return command.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", groupOption)
		}
		if err != nil {
			return err
		}
		rest = rest[taken:]
	}
	return command.ErrSyntax
}

func parseBlockTime(c *command.Call, arg []byte) (time.Duration, error) {
	milliseconds, err := command.ParseIntOr(arg, command.Error("ERR timeout is not an integer or out of range"))
	if err != nil {
		return 0, err
	}
	return c.TimeoutOf(milliseconds)
}

func (r *readRequest) parseStreams(c *command.Call, args [][]byte, forGroup bool) error {
	if len(args)%2 != 0 {
		expected := "ID, '+', or '$'"
		if forGroup {
			expected = "ID or '>'"
		}
		return command.Errorf("ERR Unbalanced '%s' list of streams: for each stream key an %s must be specified.", c.Spec.Name, expected)
	}
	if forGroup && !r.grouped {
		return command.Error("ERR Missing GROUP option for XREADGROUP")
	}
	r.keys, r.ids = args[:len(args)/2], args[len(args)/2:]
	return nil
}

// readStreams replies with the entries that read writes and counts for each key. A
// key without any is left out, unless it is to be listed anyway. It reports whether any was listed.
func readStreams(c *command.Call, keys [][]byte, read func(index int) (n int, listed bool, err error)) (bool, error) {
	start, streams := c.Out.Mark(), 0
	for index, key := range keys {
		before := c.Out.Mark()
		if !c.Out.RESP3 {
			c.Out.Array(2)
		}
		c.Out.Bulk(key)
		entries := c.Out.Mark()
		switch n, listed, err := read(index); {
		case err != nil:
			return false, err
		case n > 0 || listed:
			c.Out.Enclose(entries, codec.Array, n)
			streams++
		default:
			c.Out.Truncate(before)
		}
	}
	if streams > 0 && c.Out.RESP3 {
		c.Out.Enclose(start, codec.Map, streams)
	} else if streams > 0 {
		c.Out.Enclose(start, codec.Array, streams)
	}
	return streams > 0, nil
}

func xread(c *command.Call) error {
	var r readRequest
	if err := r.parse(c, false); err != nil {
		return err
	}
	served, err := readStreams(c, r.keys, func(i int) (n int, _ bool, err error) {
		s, err := stream.Open(c.Tx, r.keys[i])
		if err != nil {
			return 0, false, err
		}
		from, exists, err := firstUnread(s, r.ids[i])
		if exists && err == nil {
			n = s.Range(from, stream.MaxID, false, r.limit, entryWriter(c))
		}
		return n, false, err
	})
	if served || err != nil {
		return err
	}
	return awaitEntries(c, &r)
}

// firstUnread returns the least ID that XREAD's argument asks for, if there can be one.
func firstUnread(s stream.Stream, arg []byte) (from stream.ID, exists bool, err error) {
	switch string(arg) {
	case "$":
		return from, false, nil
	case "+":
		return s.TopID(), true, nil
	case ">":
		return from, false, command.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	}
	after, err := parseID(arg)
	from, exists = after.Next()
	return from, exists, err
}

func xreadgroup(c *command.Call) error {
	var r readRequest
	if err := r.parse(c, true); err != nil {
		return err
	}
	served, err := readStreams(c, r.keys, func(i int) (n int, history bool, err error) {
		group, err := existingGroup(c, r.keys[i], r.group, " in XREADGROUP with GROUP option")
		if err != nil {
			return 0, false, err
		}
		after, err := parseHistoryID(r.ids[i])
		if err != nil {
			return 0, false, err
		}
		c.Tx.SetEvent(stream.EventVisit)
		delivery := group.DeliverTo(r.consumer)
		from, history := after.Next()
		if history {
			r.claims = false // In Redis, for the keys that follow too.
			n = delivery.Again(from, r.limit, entryWriter(c))
		} else {
			c.Tx.SetEvent(stream.EventBookkeeping)
			n = deliverNew(c, &delivery, &r)
			if n == 0 {
				c.Tx.SetEvent(stream.EventVisit)
			}
		}
		delivery.End()
		return n, history, nil
	})
	if served || err != nil {
		return err
	}
	return awaitEntries(c, &r)
}

// parseHistoryID gives the last possible ID for ">". Redis does not tell the two apart.
func parseHistoryID(arg []byte) (stream.ID, error) {
	switch string(arg) {
	case ">":
		return stream.MaxID, nil
	case "$", "+":
		return stream.ID{}, command.Errorf("ERR The %[1]s ID is meaningless in the context of XREADGROUP: you want to read the history of this "+
			"consumer by specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", arg)
	}
	return parseID(arg)
}

func deliverNew(c *command.Call, delivery *stream.Delivery, r *readRequest) int {
	if !r.claims {
		return delivery.New(r.limit, !r.noAck, entryWriter(c))
	}
	write := func(entry stream.Entry, idle, deliveries int64) {
		beginEntry(c, entry, 2)
		c.Out.Int64(idle)
		c.Out.Int64(deliveries)
	}
	claimed := delivery.Idle(r.minIdle, r.limit, func(entry stream.Entry, was stream.Pending) {
		write(entry, was.Idle(c.Tx.Now()), was.Deliveries)
	})
	return claimed + delivery.New(r.limit-claimed, !r.noAck, func(entry stream.Entry) { write(entry, 0, 0) })
}

// awaitEntries ends a read that has nothing to give.
func awaitEntries(c *command.Call, r *readRequest) error {
	if !r.blocks {
		c.Out.NullArray()
		return nil
	}
	request := command.Wait{Keys: r.keys, Kind: stream.Type, OnAnyChange: r.grouped, Timeout: r.timeout}
	if !c.MayBlock() || c.Woken {
		return c.Block(request)
	}
	// "$" must go on meaning the entry that is the last now.
	request.Args = slices.Clone(c.Args)
	for i, ids := 0, request.Args[len(c.Args)-len(r.ids):]; i < len(ids); i++ {
		if command.Is(ids[i], "$") {
			s, _ := stream.Open(c.Tx, r.keys[i]) // Its type has been checked.
			ids[i] = s.State().LastID.Append(nil)
		}
	}
	if r.claims { // Entries grow idle without any write.
		request.RetryEvery = 50 * time.Millisecond
	}
	return c.Block(request)
}
