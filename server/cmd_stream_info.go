package server

import (
	"iter"

	"cairn/types"
)

func init() {
	key := []keySpec{keyAt(2, keyRO|keyAccess)}
	register("stream", []command{
		{name: "xinfo", arity: -2, summary: "Describes a stream.", subcommands: []command{
			{name: "stream", arity: -3, flags: readonly, keys: key, run: xinfoStream,
				usage: "key [FULL [COUNT count]]", summary: "Describes a stream, or with FULL lists all that it holds."},
			{name: "groups", arity: 3, flags: readonly, keys: key, run: xinfoGroups,
				usage: "key", summary: "Describes a stream's groups."},
			{name: "consumers", arity: 4, flags: readonly, keys: key, tips: []string{"nondeterministic_output"}, run: xinfoConsumers,
				usage: "key group", summary: "Describes a group's consumers."},
			helpRow(),
		}},
	})
}

// streamInfo writes the labelled values of XINFO.
type streamInfo struct{ *call }

func (w streamInfo) label(name string) { w.out.BulkString(name) }

func (w streamInfo) number(name string, n int64) { w.numberIf(name, n, true) }

func (w streamInfo) count(name string, n int) { w.number(name, int64(n)) }

func (w streamInfo) numberIf(name string, n int64, known bool) {
	if w.label(name); known {
		w.out.Int64(n)
	} else {
		w.out.Null()
	}
}

func (w streamInfo) id(name string, id types.StreamID) {
	w.label(name)
	w.streamID(id)
}

// named begins a map of so many pairs, of which the first is a name.
func (w streamInfo) named(pairs int, name []byte) {
	w.out.Map(pairs)
	w.label("name")
	w.out.Bulk(name)
}

func (w streamInfo) progress(group *types.Group) {
	w.id("last-delivered-id", group.LastID)
	w.numberIf("entries-read", group.EntriesRead, group.EntriesRead != types.UnknownEntriesRead)
	lag, known := group.Lag()
	w.numberIf("lag", lag, known)
}

func xinfoGroups(c *call) error {
	stream, err := c.existingStream(c.args[2])
	if err != nil {
		return err
	}
	w := streamInfo{c}
	c.out.Array(stream.GroupCount())
	for rank := range stream.GroupCount() {
		group := stream.GroupAt(rank)
		w.named(6, group.Name)
		w.count("consumers", group.ConsumerCount())
		w.count("pending", group.PendingCount())
		w.progress(&group)
	}
	return nil
}

func xinfoConsumers(c *call) error {
	group, err := c.subcommandGroup(types.ErrNoSuchKey)
	if err != nil {
		return err
	}
	w, now := streamInfo{c}, c.tx.Now()
	c.out.Array(group.ConsumerCount())
	for consumer := range group.Consumers() {
		inactive := consumer.ActiveAt
		if inactive != types.NeverActive {
			inactive = max(0, now-inactive)
		}
		w.named(4, consumer.Name)
		w.count("pending", group.OwnedCount(consumer.Number))
		w.number("idle", max(0, now-consumer.SeenAt))
		w.number("inactive", inactive)
	}
	return nil
}

func xinfoStream(c *call) error {
	const defaultCount = 10
	stream, err := c.existingStream(c.args[2])
	w, options, count := streamInfo{c}, c.args[3:], int64(defaultCount)
	switch {
	case err != nil:
		return err
	case len(options) == 0:
		w.brief(stream)
		return nil
	case len(options) == 3 && is(options[0], "FULL") && is(options[1], "COUNT"):
		if count, err = parseInt(options[2]); err != nil {
			return err
		}
	case len(options) != 1 || !is(options[0], "FULL"):
		return c.errSubcommandSyntax()
	}
	if count < 0 {
		count = defaultCount
	}
	w.full(stream, countOrAll(count))
	return nil
}

// head begins the description of a stream, to which so many more pairs will be added.
func (w streamInfo) head(stream types.Stream, more int) {
	// There is no radix tree. The numbers are about what Redis's would have.
	nodes := (stream.Len() + 99) / 100
	state, idempotence := stream.State(), stream.Idempotence()
	w.out.Map(13 + more)
	w.count("length", stream.Len())
	w.count("radix-tree-keys", nodes)
	w.count("radix-tree-nodes", nodes+1)
	w.id("last-generated-id", state.LastID)
	w.id("max-deleted-entry-id", state.MaxDeletedID)
	w.number("entries-added", state.EntriesAdded)
	w.id("recorded-first-entry-id", stream.FirstID())
	w.number("idmp-duration", idempotence.Seconds)
	w.number("idmp-maxsize", idempotence.MaxSize)
	w.number("pids-tracked", idempotence.Producers())
	w.count("iids-tracked", stream.TokenCount())
	w.number("iids-added", idempotence.Added)
	w.number("iids-duplicates", idempotence.Duplicates)
}

func (w streamInfo) brief(stream types.Stream) {
	w.head(stream, 3)
	w.count("groups", stream.GroupCount())
	for i, name := range [...]string{"first-entry", "last-entry"} {
		if w.label(name); stream.Range(types.StreamID{}, types.MaxStreamID, i == 1, 1, w.streamEntry) == 0 {
			w.out.Null()
		}
	}
}

func (w streamInfo) full(stream types.Stream, limit int) {
	w.head(stream, 2)
	w.label("entries")
	w.streamRange(stream, types.StreamID{}, types.MaxStreamID, false, limit)
	w.label("groups")
	w.out.Array(stream.GroupCount())
	for rank := range stream.GroupCount() {
		group := stream.GroupAt(rank)
		w.named(8, group.Name)
		w.progress(&group)
		w.count("pel-count", group.PendingCount())
		w.count("nacked-count", group.OwnedCount(0))
		w.pending(group.PendingFrom(types.StreamID{}), min(limit, group.PendingCount()), func(p types.Pending) {
			w.pendingRow(&group, p, p.DeliveredAt)
		})
		w.label("consumers")
		w.out.Array(group.ConsumerCount())
		for consumer := range group.Consumers() {
			w.fullConsumer(&group, consumer, limit)
		}
	}
}

func (w streamInfo) fullConsumer(group *types.Group, consumer types.Consumer, limit int) {
	owned := group.OwnedCount(consumer.Number)
	w.named(5, consumer.Name)
	w.number("seen-time", consumer.SeenAt)
	w.number("active-time", consumer.ActiveAt)
	w.count("pel-count", owned)
	w.pending(group.OwnedFrom(consumer.Number, types.StreamID{}), min(limit, owned), func(p types.Pending) {
		w.out.Array(3)
		w.streamID(p.ID)
		w.out.Int64(p.DeliveredAt)
		w.out.Int64(p.Deliveries)
	})
}

// pending lists the first n entries.
func (w streamInfo) pending(entries iter.Seq[types.Pending], n int, row func(types.Pending)) {
	w.label("pending")
	w.out.Array(n)
	for p := range entries {
		if n--; n < 0 {
			return
		}
		row(p)
	}
}
