package server

import (
	"math"
	"slices"
	"time"

	"cairn/codec"
	"cairn/types"
)

func init() {
	streamsFrom := func(index int) []keySpec {
		return []keySpec{{flags: keyRO | keyAccess, index: index, keyword: "STREAMS", last: -1, step: 1, share: 2}}
	}
	register("stream", []command{
		{name: "xread", arity: -4, flags: readonly | blocking, keys: streamsFrom(1), run: xread,
			usage: "[COUNT count] [BLOCK milliseconds] STREAMS key ... id ...", summary: "Returns the entries after an ID in each of several streams."},
		{name: "xreadgroup", arity: -7, flags: write | blocking, keys: streamsFrom(4), run: xreadgroup,
			usage:   "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key ... id ...",
			summary: "Gives a consumer entries that its group has not read, or its own pending ones."},
	})
}

// streamRead is the arguments of XREAD and XREADGROUP.
type streamRead struct {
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

func (r *streamRead) parse(c *call, forGroup bool) (err error) {
	r.limit = math.MaxInt
	for rest := c.args[1:]; len(rest) > 0; {
		option, valued, groupOption, taken := rest[0], len(rest) > 1, "", 2
		switch {
		case valued && is(option, "STREAMS"):
			return r.parseStreams(c, rest[1:], forGroup)
		case valued && is(option, "COUNT"):
			var count int64
			count, err = parseInt(rest[1])
			r.limit = countOrAll(count)
		case valued && is(option, "BLOCK"):
			r.blocks = true
			r.timeout, err = c.parseBlockTime(rest[1])
		case valued && is(option, "CLAIM"):
			groupOption, r.claims = "CLAIM", true
			if r.minIdle, err = parseIntOr(rest[1], replyError("ERR min-idle-time is not an integer or out of range")); r.minIdle < 0 {
				err = replyError("ERR min-idle-time must be a positive integer")
			}
		case len(rest) > 2 && is(option, "GROUP"):
			groupOption, r.grouped, r.group, r.consumer, taken = "GROUP", true, rest[1], rest[2], 3
		case is(option, "NOACK"):
			groupOption, r.noAck, taken = "NOACK", true, 1
		default:
			return errSyntax
		}
		if groupOption != "" && !forGroup {
			return errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", groupOption)
		}
		if err != nil {
			return err
		}
		rest = rest[taken:]
	}
	return errSyntax
}

func (c *call) parseBlockTime(arg []byte) (time.Duration, error) {
	milliseconds, err := parseIntOr(arg, replyError("ERR timeout is not an integer or out of range"))
	if err != nil {
		return 0, err
	}
	return c.timeoutOf(milliseconds)
}

func (r *streamRead) parseStreams(c *call, args [][]byte, forGroup bool) error {
	if len(args)%2 != 0 {
		expected := "ID, '+', or '$'"
		if forGroup {
			expected = "ID or '>'"
		}
		return errorf("ERR Unbalanced '%s' list of streams: for each stream key an %s must be specified.", c.command.name, expected)
	}
	if forGroup && !r.grouped {
		return replyError("ERR Missing GROUP option for XREADGROUP")
	}
	r.keys, r.ids = args[:len(args)/2], args[len(args)/2:]
	return nil
}

// readStreams replies with the entries that read writes and counts for each key. A
// key without any is left out, unless it is to be listed anyway. It reports whether any was listed.
func (c *call) readStreams(keys [][]byte, read func(index int) (n int, listed bool, err error)) (bool, error) {
	start, streams := c.out.Mark(), 0
	for index, key := range keys {
		before := c.out.Mark()
		if !c.out.RESP3 {
			c.out.Array(2)
		}
		c.out.Bulk(key)
		entries := c.out.Mark()
		switch n, listed, err := read(index); {
		case err != nil:
			return false, err
		case n > 0 || listed:
			c.out.Enclose(entries, codec.Array, n)
			streams++
		default:
			c.out.Truncate(before)
		}
	}
	if streams > 0 && c.out.RESP3 {
		c.out.Enclose(start, codec.Map, streams)
	} else if streams > 0 {
		c.out.Enclose(start, codec.Array, streams)
	}
	return streams > 0, nil
}

func xread(c *call) error {
	var r streamRead
	if err := r.parse(c, false); err != nil {
		return err
	}
	served, err := c.readStreams(r.keys, func(i int) (n int, _ bool, err error) {
		stream, err := types.OpenStream(c.tx, r.keys[i])
		if err != nil {
			return 0, false, err
		}
		from, exists, err := firstUnread(stream, r.ids[i])
		if exists && err == nil {
			n = stream.Range(from, types.MaxStreamID, false, r.limit, c.streamEntry)
		}
		return n, false, err
	})
	if served || err != nil {
		return err
	}
	return c.awaitEntries(&r)
}

// firstUnread returns the least ID that XREAD's argument asks for, if there can be one.
func firstUnread(stream types.Stream, arg []byte) (from types.StreamID, exists bool, err error) {
	switch string(arg) {
	case "$":
		return from, false, nil
	case "+":
		return stream.TopID(), true, nil
	case ">":
		return from, false, replyError("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	}
	after, err := parseID(arg)
	from, exists = after.Next()
	return from, exists, err
}

func xreadgroup(c *call) error {
	var r streamRead
	if err := r.parse(c, true); err != nil {
		return err
	}
	served, err := c.readStreams(r.keys, func(i int) (n int, history bool, err error) {
		group, err := c.existingGroup(r.keys[i], r.group, " in XREADGROUP with GROUP option")
		if err != nil {
			return 0, false, err
		}
		after, err := parseHistoryID(r.ids[i])
		if err != nil {
			return 0, false, err
		}
		c.tx.SetEvent(types.StreamVisit)
		delivery := group.DeliverTo(r.consumer)
		from, history := after.Next()
		if history {
			r.claims = false // In Redis, for the keys that follow too.
			n = delivery.Again(from, r.limit, c.streamEntry)
		} else {
			c.tx.SetEvent(types.StreamBookkeeping)
			if n = c.deliverNew(&delivery, &r); n == 0 {
				c.tx.SetEvent(types.StreamVisit)
			}
		}
		delivery.End()
		return n, history, nil
	})
	if served || err != nil {
		return err
	}
	return c.awaitEntries(&r)
}

// parseHistoryID gives the last possible ID for ">". Redis does not tell the two apart.
func parseHistoryID(arg []byte) (types.StreamID, error) {
	switch string(arg) {
	case ">":
		return types.MaxStreamID, nil
	case "$", "+":
		return types.StreamID{}, errorf("ERR The %[1]s ID is meaningless in the context of XREADGROUP: you want to read the history of this "+
			"consumer by specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", arg)
	}
	return parseID(arg)
}

func (c *call) deliverNew(delivery *types.Delivery, r *streamRead) int {
	if !r.claims {
		return delivery.New(r.limit, !r.noAck, c.streamEntry)
	}
	write := func(entry types.StreamEntry, idle, deliveries int64) {
		c.beginStreamEntry(entry, 2)
		c.out.Int64(idle)
		c.out.Int64(deliveries)
	}
	claimed := delivery.Idle(r.minIdle, r.limit, func(entry types.StreamEntry, was types.Pending) {
		write(entry, was.Idle(c.tx.Now()), was.Deliveries)
	})
	return claimed + delivery.New(r.limit-claimed, !r.noAck, func(entry types.StreamEntry) { write(entry, 0, 0) })
}

// awaitEntries ends a read that has nothing to give.
func (c *call) awaitEntries(r *streamRead) error {
	if !r.blocks {
		c.out.NullArray()
		return nil
	}
	request := wait{keys: r.keys, kind: types.TypeStream, onAnyChange: r.grouped, timeout: r.timeout}
	if !c.mayBlock() || c.serving != nil {
		return c.block(request)
	}
	// "$" must go on meaning the entry that is the last now.
	request.args = slices.Clone(c.args)
	for i, ids := 0, request.args[len(c.args)-len(r.ids):]; i < len(ids); i++ {
		if is(ids[i], "$") {
			stream, _ := types.OpenStream(c.tx, r.keys[i]) // Its type has been checked.
			ids[i] = stream.State().LastID.Append(nil)
		}
	}
	err := c.block(request)
	if r.claims {
		c.client.waiter.Load().pollForIdleEntries()
	}
	return err
}

// pollForIdleEntries tries a waiting XREADGROUP with CLAIM again and again, since
// entries grow idle without any write.
func (w *waiter) pollForIdleEntries() {
	const period = 50 * time.Millisecond
	time.AfterFunc(period, func() {
		if w.tryAgain(string(w.keys[0])) != nil {
			w.pollForIdleEntries()
		} else {
			w.client.server.serveWaiters() // Whoever commits does.
		}
	})
}
