package stream

import (
	"math"
	"strconv"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types/stream"
)

func pendingRows() []command.Spec {
	const quiet = stream.EventBookkeeping
	updated, tips := command.FirstKey(command.KeyRW|command.KeyUpdate), []string{"nondeterministic_output"}
	return command.Group("stream", []command.Spec{
		{Name: "xack", Arity: -4, Flags: command.Write | command.Fast, Keys: updated, Event: quiet, Lookups: command.LooksUpFirst, Run: xack,
			Usage: "key group id ...", Summary: "Takes entries off a group's pending list."},
		{Name: "xnack", Arity: -7, Flags: command.Write | command.Fast, Keys: updated, Event: quiet, Run: xnack,
			Echo: command.EchoToRedis, Usage: "key group <SILENT | FAIL | FATAL> IDS numids id ... [RETRYCOUNT count] [FORCE]",
			Summary: "Gives pending entries back to their group, for any consumer to claim at once."},
		{Name: "xpending", Arity: -3, Flags: command.ReadOnly, Keys: command.FirstKey(command.KeyRO | command.KeyAccess), Tips: tips, Run: xpending,
			Usage: "key group [[IDLE min-idle-time] start end count [consumer]]", Summary: "Sums up or lists a group's pending entries."},
		{Name: "xclaim", Arity: -6, Flags: command.Write | command.Fast, Keys: updated, Tips: tips, Event: quiet, Run: xclaim,
			Echo: command.EchoedWithin, Usage: "key group consumer min-idle-time id ... [IDLE milliseconds] [TIME unix-time-milliseconds] " +
				"[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
			Summary: "Hands pending entries to another consumer."},
		{Name: "xautoclaim", Arity: -6, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyDelete), Tips: tips,
			Event: quiet, Run: xautoclaim,
			Echo: command.EchoedWithin, Usage: "key group consumer min-idle-time start [COUNT count] [JUSTID]", Summary: "Finds idle pending entries, and hands them to another consumer."},
	})
}

func xack(c *command.Call) error {
	group, found, err := findGroup(c, c.Args[1], c.Args[2])
	if !found {
		c.Out.Int(0)
		return err
	}
	return countIDs(c, c.Args[3:], group.Acknowledge)
}

func xnack(c *command.Call) error {
	group, err := existingGroup(c, c.Args[1], c.Args[2], "")
	if err != nil {
		return err
	}
	deliveries, refund := int64(-1), int64(0)
	switch mode := c.Args[3]; {
	case command.Is(mode, "SILENT"):
		refund = 1
	case command.Is(mode, "FATAL"):
		deliveries = math.MaxInt64
	case !command.Is(mode, "FAIL"):
		return command.Error("ERR mode must be SILENT, FAIL, or FATAL")
	}
	var ids [][]byte
	force := false
	for rest := c.Args[4:]; len(rest) > 0; {
		switch {
		case command.Is(rest[0], "FORCE"):
			force, rest = true, rest[1:]
		case len(rest) > 1 && command.Is(rest[0], "IDS"):
			ids, rest, err = cutCountedIDs(rest[1:], math.MaxInt32, "ERR numids must be a positive integer", "ERR number of IDs doesn't match numids")
		case len(rest) > 1 && command.Is(rest[0], "RETRYCOUNT"):
			deliveries, err = command.ParseInt(rest[1])
			if deliveries < 0 {
				err = command.Error("ERR Invalid RETRYCOUNT value, must be >= 0")
			}
			rest = rest[2:]
		default:
			err = command.Errorf("ERR Unrecognized XNACK option '%s'", command.QuoteArg(rest[0], math.MaxInt))
		}
		if err != nil {
			return err
		}
	}
	if ids == nil {
		return command.Error("ERR syntax error, expected IDS keyword")
	}
	recount := func(before int64) int64 {
		if deliveries >= 0 {
			return deliveries
		}
		return max(0, before-refund)
	}
	return countIDs(c, ids, func(id stream.ID) bool {
		given := group.GiveBack(id, force, recount)
		if given {
			group.Save()
		}
		return given
	})
}

func xpending(c *command.Call) (err error) {
	rest := c.Args[3:]
	if len(rest) == 0 {
		return pendingSummary(c)
	}
	if len(rest) < 3 || len(rest) > 6 {
		return command.ErrSyntax
	}
	var minIdle int64
	if command.Is(rest[0], "IDLE") {
		if minIdle, err = command.ParseInt(rest[1]); err != nil {
			return err
		}
		rest = rest[2:]
		if len(rest) < 3 {
			return command.ErrSyntax
		}
	}
	count, err := command.ParseInt(rest[2])
	if err != nil {
		return err
	}
	low, high, err := parseIDInterval(rest[0], rest[1])
	if err != nil {
		return err
	}
	group, err := existingGroup(c, c.Args[1], c.Args[2], "")
	if err != nil {
		return err
	}
	entries := group.PendingFrom(low)
	if len(rest) > 3 {
		consumer, found := group.Consumer(rest[3])
		entries = group.OwnedFrom(consumer.Number, low)
		if !found {
			count = 0
		}
	}
	start, n, now := c.Out.Mark(), 0, c.Tx.Now()
	for p := range entries {
		if int64(n) >= count || high.Before(p.ID) {
			break
		}
		if p.Rested(now, minIdle) {
			idle := p.Idle(now)
			if p.Owner == 0 {
				idle = -1
			}
			replyPending(c, &group, p, idle)
			n++
		}
	}
	c.Out.Enclose(start, codec.Array, n)
	return nil
}

func replyPending(c *command.Call, group *stream.Group, p stream.Pending, time int64) {
	c.Out.Array(4)
	replyID(c, p.ID)
	c.Out.Bulk(group.ConsumerName(p.Owner))
	c.Out.Int64(time)
	c.Out.Int64(p.Deliveries)
}

func pendingSummary(c *command.Call) error {
	group, err := existingGroup(c, c.Args[1], c.Args[2], "")
	if err != nil {
		return err
	}
	total := group.PendingCount()
	c.Out.Array(4)
	c.Out.Int(total)
	if total == 0 {
		c.Out.Null()
		c.Out.Null()
		c.Out.NullArray()
		return nil
	}
	first, last := group.PendingBounds()
	replyID(c, first)
	replyID(c, last)
	start, owners := c.Out.Mark(), 0
	for consumer := range group.Consumers() {
		if owned := group.OwnedCount(consumer.Number); owned > 0 {
			c.Out.Array(2)
			c.Out.Bulk(consumer.Name)
			c.Out.BulkString(strconv.Itoa(owned))
			owners++
		}
	}
	c.Out.Enclose(start, codec.Array, owners)
	return nil
}

// parseClaimTerms begins the terms of XCLAIM and XAUTOCLAIM.
func parseClaimTerms(c *command.Call, invalid error) (terms stream.Claim, err error) {
	terms = stream.Claim{At: c.Tx.Now(), Deliveries: -1, Counted: true}
	terms.MinIdle, err = command.ParseIntOr(c.Args[4], invalid)
	return terms, err
}

func parseClaimOptions(args [][]byte, terms *stream.Claim) (lastID stream.ID, err error) {
	now := terms.At
	for ; err == nil && len(args) > 0; args = args[1:] {
		option, valued := args[0], len(args) > 1
		switch {
		case command.Is(option, "FORCE"):
			terms.Force = true
			continue
		case command.Is(option, "JUSTID"):
			terms.Counted = false
			continue
		case valued && command.Is(option, "IDLE"):
			terms.At, err = command.ParseIntOr(args[1], command.Error("ERR Invalid IDLE option argument for XCLAIM"))
			terms.At = now - terms.At
		case valued && command.Is(option, "TIME"):
			terms.At, err = command.ParseIntOr(args[1], command.Error("ERR Invalid TIME option argument for XCLAIM"))
		case valued && command.Is(option, "RETRYCOUNT"):
			terms.Deliveries, err = command.ParseIntOr(args[1], command.Error("ERR Invalid RETRYCOUNT option argument for XCLAIM"))
		case valued && command.Is(option, "LASTID"):
			lastID, err = parseID(args[1])
		default:
			return lastID, command.Errorf("ERR Unrecognized XCLAIM option '%s'", command.QuoteArg(option, math.MaxInt))
		}
		args = args[1:]
	}
	if terms.At < 0 || terms.At > now {
		terms.At = now
	}
	return lastID, err
}

// replyClaimed writes an entry that was claimed. JUSTID both shortens that and leaves it uncounted.
func replyClaimed(c *command.Call, s stream.Stream, id stream.ID, terms stream.Claim) {
	if !terms.Counted {
		replyID(c, id)
		return
	}
	entry, _ := s.Get(id)
	beginEntry(c, entry, 0)
}

func xclaim(c *command.Call) error {
	group, err := existingGroup(c, c.Args[1], c.Args[2], "")
	if err != nil {
		return err
	}
	terms, err := parseClaimTerms(c, command.Error("ERR Invalid min-idle-time argument for XCLAIM"))
	if err != nil {
		return err
	}
	optionsAt := 5
	for ; optionsAt < len(c.Args); optionsAt++ {
		if _, err := parseID(c.Args[optionsAt]); err != nil {
			break
		}
	}
	lastID, err := parseClaimOptions(c.Args[optionsAt:], &terms)
	if err != nil {
		return err
	}
	if group.LastID.Before(lastID) {
		group.LastID = lastID
	}
	delivery, start, n := group.DeliverTo(c.Args[3]), c.Out.Mark(), 0
	for _, arg := range c.Args[5:optionsAt] {
		if id, _ := parseID(arg); delivery.Claim(id, terms) {
			replyClaimed(c, group.Stream, id, terms)
			n++
		}
	}
	delivery.End()
	c.Out.Enclose(start, codec.Array, n)
	return nil
}

func xautoclaim(c *command.Call) error {
	const maxCount = math.MaxInt64 / 16
	terms, err := parseClaimTerms(c, command.Error("ERR Invalid min-idle-time argument for XAUTOCLAIM"))
	if err != nil {
		return err
	}
	from, err := parseStartID(c.Args[5])
	count := int64(100)
	for rest := c.Args[6:]; err == nil && len(rest) > 0; rest = rest[1:] {
		switch {
		case len(rest) > 1 && command.Is(rest[0], "COUNT"):
			rest = rest[1:]
			count, err = command.ParseIntBetween(rest[0], 1, maxCount, command.Error("ERR COUNT must be > 0"))
		case command.Is(rest[0], "JUSTID"):
			terms.Counted = false
		default:
			err = command.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	group, err := existingGroup(c, c.Args[1], c.Args[2], "")
	if err != nil {
		return err
	}
	delivery, start, n := group.DeliverTo(c.Args[3]), c.Out.Mark(), 0
	next, deleted := delivery.ClaimFrom(from, count, terms, func(id stream.ID) {
		replyClaimed(c, group.Stream, id, terms)
		n++
	})
	c.Out.EncloseWithCursor(start, 3, next.String(), n)
	c.Out.Array(deleted)
	delivery.DropDeleted(from, deleted, func(id stream.ID) { replyID(c, id) })
	delivery.End()
	return nil
}
