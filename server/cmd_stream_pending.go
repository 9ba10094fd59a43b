package server

import (
	"math"
	"strconv"

	"cairn/codec"
	"cairn/types"
)

func init() {
	const quiet = types.StreamBookkeeping
	updated, tips := firstKey(keyRW|keyUpdate), []string{"nondeterministic_output"}
	register("stream", []command{
		{name: "xack", arity: -4, flags: write | fast, keys: updated, event: quiet, run: xack,
			usage: "key group id ...", summary: "Takes entries off a group's pending list."},
		{name: "xnack", arity: -7, flags: write | fast, keys: updated, event: quiet, run: xnack,
			usage:   "key group <SILENT | FAIL | FATAL> IDS numids id ... [RETRYCOUNT count] [FORCE]",
			summary: "Gives pending entries back to their group, for any consumer to claim at once."},
		{name: "xpending", arity: -3, flags: readonly, keys: firstKey(keyRO | keyAccess), tips: tips, run: xpending,
			usage: "key group [[IDLE min-idle-time] start end count [consumer]]", summary: "Sums up or lists a group's pending entries."},
		{name: "xclaim", arity: -6, flags: write | fast, keys: updated, tips: tips, event: quiet, run: xclaim,
			usage: "key group consumer min-idle-time id ... [IDLE milliseconds] [TIME unix-time-milliseconds] " +
				"[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
			summary: "Hands pending entries to another consumer."},
		{name: "xautoclaim", arity: -6, flags: write | fast, keys: firstKey(keyRW | keyDelete), tips: tips, event: quiet, run: xautoclaim,
			usage: "key group consumer min-idle-time start [COUNT count] [JUSTID]", summary: "Finds idle pending entries, and hands them to another consumer."},
	})
}

func xack(c *call) error {
	group, found, err := c.findGroup(c.args[1], c.args[2])
	if !found {
		c.out.Int(0)
		return err
	}
	return c.countIDs(c.args[3:], group.Acknowledge)
}

func xnack(c *call) error {
	group, err := c.existingGroup(c.args[1], c.args[2], "")
	if err != nil {
		return err
	}
	deliveries, refund := int64(-1), int64(0)
	switch mode := c.args[3]; {
	case is(mode, "SILENT"):
		refund = 1
	case is(mode, "FATAL"):
		deliveries = math.MaxInt64
	case !is(mode, "FAIL"):
		return replyError("ERR mode must be SILENT, FAIL, or FATAL")
	}
	var ids [][]byte
	force := false
	for rest := c.args[4:]; len(rest) > 0; {
		switch {
		case is(rest[0], "FORCE"):
			force, rest = true, rest[1:]
		case len(rest) > 1 && is(rest[0], "IDS"):
			ids, rest, err = cutCountedIDs(rest[1:], math.MaxInt32, "ERR numids must be a positive integer", "ERR number of IDs doesn't match numids")
		case len(rest) > 1 && is(rest[0], "RETRYCOUNT"):
			if deliveries, err = parseInt(rest[1]); deliveries < 0 {
				err = replyError("ERR Invalid RETRYCOUNT value, must be >= 0")
			}
			rest = rest[2:]
		default:
			err = errorf("ERR Unrecognized XNACK option '%s'", quoteArg(rest[0], math.MaxInt))
		}
		if err != nil {
			return err
		}
	}
	if ids == nil {
		return replyError("ERR syntax error, expected IDS keyword")
	}
	recount := func(before int64) int64 {
		if deliveries >= 0 {
			return deliveries
		}
		return max(0, before-refund)
	}
	return c.countIDs(ids, func(id types.StreamID) bool {
		given := group.GiveBack(id, force, recount)
		if given {
			group.Save()
		}
		return given
	})
}

func xpending(c *call) (err error) {
	rest := c.args[3:]
	if len(rest) == 0 {
		return c.pendingSummary()
	}
	if len(rest) < 3 || len(rest) > 6 {
		return errSyntax
	}
	var minIdle int64
	if is(rest[0], "IDLE") {
		if minIdle, err = parseInt(rest[1]); err != nil {
			return err
		}
		if rest = rest[2:]; len(rest) < 3 {
			return errSyntax
		}
	}
	count, err := parseInt(rest[2])
	if err != nil {
		return err
	}
	low, high, err := parseIDInterval(rest[0], rest[1])
	if err != nil {
		return err
	}
	group, err := c.existingGroup(c.args[1], c.args[2], "")
	if err != nil {
		return err
	}
	entries := group.PendingFrom(low)
	if len(rest) > 3 {
		consumer, found := group.Consumer(rest[3])
		if entries = group.OwnedFrom(consumer.Number, low); !found {
			count = 0
		}
	}
	start, n, now := c.out.Mark(), 0, c.tx.Now()
	for p := range entries {
		if int64(n) >= count || high.Before(p.ID) {
			break
		}
		if p.Rested(now, minIdle) {
			idle := p.Idle(now)
			if p.Owner == 0 {
				idle = -1
			}
			c.pendingRow(&group, p, idle)
			n++
		}
	}
	c.out.Enclose(start, codec.Array, n)
	return nil
}

func (c *call) pendingRow(group *types.Group, p types.Pending, time int64) {
	c.out.Array(4)
	c.streamID(p.ID)
	c.out.Bulk(group.ConsumerName(p.Owner))
	c.out.Int64(time)
	c.out.Int64(p.Deliveries)
}

func (c *call) pendingSummary() error {
	group, err := c.existingGroup(c.args[1], c.args[2], "")
	if err != nil {
		return err
	}
	total := group.PendingCount()
	c.out.Array(4)
	if c.out.Int(total); total == 0 {
		c.out.Null()
		c.out.Null()
		c.out.NullArray()
		return nil
	}
	first, last := group.PendingBounds()
	c.streamID(first)
	c.streamID(last)
	start, owners := c.out.Mark(), 0
	for consumer := range group.Consumers() {
		if owned := group.OwnedCount(consumer.Number); owned > 0 {
			c.out.Array(2)
			c.out.Bulk(consumer.Name)
			c.out.BulkString(strconv.Itoa(owned))
			owners++
		}
	}
	c.out.Enclose(start, codec.Array, owners)
	return nil
}

// parseClaimTerms begins the terms of XCLAIM and XAUTOCLAIM.
func (c *call) parseClaimTerms(invalid error) (terms types.Claim, err error) {
	terms = types.Claim{At: c.tx.Now(), Deliveries: -1, Counted: true}
	terms.MinIdle, err = parseIntOr(c.args[4], invalid)
	return terms, err
}

func parseClaimOptions(args [][]byte, terms *types.Claim) (lastID types.StreamID, err error) {
	now := terms.At
	for ; err == nil && len(args) > 0; args = args[1:] {
		option, valued := args[0], len(args) > 1
		switch {
		case is(option, "FORCE"):
			terms.Force = true
			continue
		case is(option, "JUSTID"):
			terms.Counted = false
			continue
		case valued && is(option, "IDLE"):
			terms.At, err = parseIntOr(args[1], replyError("ERR Invalid IDLE option argument for XCLAIM"))
			terms.At = now - terms.At
		case valued && is(option, "TIME"):
			terms.At, err = parseIntOr(args[1], replyError("ERR Invalid TIME option argument for XCLAIM"))
		case valued && is(option, "RETRYCOUNT"):
			terms.Deliveries, err = parseIntOr(args[1], replyError("ERR Invalid RETRYCOUNT option argument for XCLAIM"))
		case valued && is(option, "LASTID"):
			lastID, err = parseID(args[1])
		default:
			return lastID, errorf("ERR Unrecognized XCLAIM option '%s'", quoteArg(option, math.MaxInt))
		}
		args = args[1:]
	}
	if terms.At < 0 || terms.At > now {
		terms.At = now
	}
	return lastID, err
}

// claimed writes an entry that was claimed. JUSTID both shortens that and leaves it uncounted.
func (c *call) claimed(stream types.Stream, id types.StreamID, terms types.Claim) {
	if !terms.Counted {
		c.streamID(id)
		return
	}
	entry, _ := stream.Get(id)
	c.streamEntry(entry)
}

func xclaim(c *call) error {
	group, err := c.existingGroup(c.args[1], c.args[2], "")
	if err != nil {
		return err
	}
	terms, err := c.parseClaimTerms(replyError("ERR Invalid min-idle-time argument for XCLAIM"))
	if err != nil {
		return err
	}
	optionsAt := 5
	for ; optionsAt < len(c.args); optionsAt++ {
		if _, err := parseID(c.args[optionsAt]); err != nil {
			break
		}
	}
	lastID, err := parseClaimOptions(c.args[optionsAt:], &terms)
	if err != nil {
		return err
	}
	if group.LastID.Before(lastID) {
		group.LastID = lastID
	}
	delivery, start, n := group.DeliverTo(c.args[3]), c.out.Mark(), 0
	for _, arg := range c.args[5:optionsAt] {
		if id, _ := parseID(arg); delivery.Claim(id, terms) {
			c.claimed(group.Stream, id, terms)
			n++
		}
	}
	delivery.End()
	c.out.Enclose(start, codec.Array, n)
	return nil
}

func xautoclaim(c *call) error {
	const maxCount = math.MaxInt64 / 16
	terms, err := c.parseClaimTerms(replyError("ERR Invalid min-idle-time argument for XAUTOCLAIM"))
	if err != nil {
		return err
	}
	from, err := parseStartID(c.args[5])
	count := int64(100)
	for rest := c.args[6:]; err == nil && len(rest) > 0; rest = rest[1:] {
		switch {
		case len(rest) > 1 && is(rest[0], "COUNT"):
			rest = rest[1:]
			count, err = parseIntBetween(rest[0], 1, maxCount, replyError("ERR COUNT must be > 0"))
		case is(rest[0], "JUSTID"):
			terms.Counted = false
		default:
			err = errSyntax
		}
	}
	if err != nil {
		return err
	}
	group, err := c.existingGroup(c.args[1], c.args[2], "")
	if err != nil {
		return err
	}
	c.out.Array(3)
	delivery, start, n := group.DeliverTo(c.args[3]), c.out.Mark(), 0
	next, deleted := delivery.ClaimFrom(from, count, terms, func(id types.StreamID) {
		c.claimed(group.Stream, id, terms)
		n++
	})
	c.out.Enclose(start, codec.Array, n)
	c.out.InsertBulk(start, next.String())
	c.out.Array(deleted)
	delivery.DropDeleted(from, deleted, c.streamID)
	delivery.End()
	return nil
}
