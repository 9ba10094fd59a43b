package stream

import (
	"iter"

	"cairn/server/command"
	"cairn/types"
	"cairn/types/stream"
)

func infoRows() []command.Spec {
	key := []command.KeySpec{command.KeyAt(2, command.KeyRO|command.KeyAccess)}
	return command.Group("stream", []command.Spec{
		{Name: "xinfo", Arity: -2, Summary: "Describes a stream.", Subcommands: []command.Spec{
			{Name: "stream", Arity: -3, Flags: command.ReadOnly, Keys: key, Run: xinfoStream,
				Usage: "key [FULL [COUNT count]]", Summary: "Describes a stream, or with FULL lists all that it holds."},
			{Name: "groups", Arity: 3, Flags: command.ReadOnly, Keys: key, Run: xinfoGroups,
				Usage: "key", Summary: "Describes a stream's groups."},
			{Name: "consumers", Arity: 4, Flags: command.ReadOnly, Keys: key, Tips: []string{"nondeterministic_output"}, Run: xinfoConsumers,
				Usage: "key group", Summary: "Describes a group's consumers."},
			command.HelpRow(),
		}},
	})
}

// infoWriter writes the labelled values of XINFO.
type infoWriter struct{ *command.Call }

func (w infoWriter) label(name string) { w.Out.BulkString(name) }

func (w infoWriter) number(name string, n int64) { w.numberIf(name, n, true) }

func (w infoWriter) count(name string, n int) { w.number(name, int64(n)) }

func (w infoWriter) numberIf(name string, n int64, known bool) {
	w.label(name)
	if known {
		w.Out.Int64(n)
	} else {
		w.Out.Null()
	}
}

func (w infoWriter) id(name string, id stream.ID) {
	w.label(name)
	replyID(w.Call, id)
}

// named begins a map of so many pairs, of which the first is a name.
func (w infoWriter) named(pairs int, name []byte) {
	w.Out.Map(pairs)
	w.label("name")
	w.Out.Bulk(name)
}

func (w infoWriter) progress(group *stream.Group) {
	w.id("last-delivered-id", group.LastID)
	w.numberIf("entries-read", group.EntriesRead, group.EntriesRead != stream.UnknownEntriesRead)
	lag, known := group.Lag()
	w.numberIf("lag", lag, known)
}

func xinfoGroups(c *command.Call) error {
	s, err := existingStream(c, c.Args[2])
	if err != nil {
		return err
	}
	w := infoWriter{c}
	c.Out.Array(s.GroupCount())
	for rank := range s.GroupCount() {
		group := s.GroupAt(rank)
		w.named(6, group.Name)
		w.count("consumers", group.ConsumerCount())
		w.count("pending", group.PendingCount())
		w.progress(&group)
	}
	return nil
}

func xinfoConsumers(c *command.Call) error {
	group, err := subcommandGroup(c, types.ErrNoSuchKey)
	if err != nil {
		return err
	}
	w, now := infoWriter{c}, c.Tx.Now()
	c.Out.Array(group.ConsumerCount())
	for consumer := range group.Consumers() {
		inactive := consumer.ActiveAt
		if inactive != stream.NeverActive {
			inactive = max(0, now-inactive)
		}
		w.named(4, consumer.Name)
		w.count("pending", group.OwnedCount(consumer.Number))
		w.number("idle", max(0, now-consumer.SeenAt))
		w.number("inactive", inactive)
	}
	return nil
}

func xinfoStream(c *command.Call) error {
	const defaultCount = 10
	s, err := existingStream(c, c.Args[2])
	w, options, count := infoWriter{c}, c.Args[3:], int64(defaultCount)
	switch {
	case err != nil:
		return err
	case len(options) == 0:
		w.brief(s)
		return nil
	case len(options) == 3 && command.Is(options[0], "FULL") && command.Is(options[1], "COUNT"):
		if count, err = command.ParseInt(options[2]); err != nil {
			return err
		}
	case len(options) != 1 || !command.Is(options[0], "FULL"):
		return c.ErrSubcommandSyntax()
	}
	if count < 0 {
		count = defaultCount
	}
	w.full(s, countOrAll(count))
	return nil
}

// head begins the description of a stream, to which so many more pairs will be added.
func (w infoWriter) head(s stream.Stream, more int) {
	// There is no radix tree. The numbers are about what Redis's would have.
	nodes := (s.Len() + 99) / 100
	state, idempotence := s.State(), s.Idempotence()
	w.Out.Map(13 + more)
	w.count("length", s.Len())
	w.count("radix-tree-keys", nodes)
	w.count("radix-tree-nodes", nodes+1)
	w.id("last-generated-id", state.LastID)
	w.id("max-deleted-entry-id", state.MaxDeletedID)
	w.number("entries-added", state.EntriesAdded)
	w.id("recorded-first-entry-id", s.FirstID())
	w.number("idmp-duration", idempotence.Seconds)
	w.number("idmp-maxsize", idempotence.MaxSize)
	w.number("pids-tracked", idempotence.Producers())
	w.count("iids-tracked", s.TokenCount())
	w.number("iids-added", idempotence.Added)
	w.number("iids-duplicates", idempotence.Duplicates)
}

func (w infoWriter) brief(s stream.Stream) {
	w.head(s, 3)
	w.count("groups", s.GroupCount())
	for i, name := range [...]string{"first-entry", "last-entry"} {
		w.label(name)
		if s.Range(stream.ID{}, stream.MaxID, i == 1, 1, entryWriter(w.Call)) == 0 {
			w.Out.Null()
		}
	}
}

func (w infoWriter) full(s stream.Stream, limit int) {
	w.head(s, 2)
	w.label("entries")
	replyRange(w.Call, s, stream.ID{}, stream.MaxID, false, limit)
	w.label("groups")
	w.Out.Array(s.GroupCount())
	for rank := range s.GroupCount() {
		group := s.GroupAt(rank)
		w.named(8, group.Name)
		w.progress(&group)
		w.count("pel-count", group.PendingCount())
		w.count("nacked-count", group.OwnedCount(0))
		w.pending(group.PendingFrom(stream.ID{}), min(limit, group.PendingCount()), func(p stream.Pending) {
			replyPending(w.Call, &group, p, p.DeliveredAt)
		})
		w.label("consumers")
		w.Out.Array(group.ConsumerCount())
		for consumer := range group.Consumers() {
			w.fullConsumer(&group, consumer, limit)
		}
	}
}

func (w infoWriter) fullConsumer(group *stream.Group, consumer stream.Consumer, limit int) {
	owned := group.OwnedCount(consumer.Number)
	w.named(5, consumer.Name)
	w.number("seen-time", consumer.SeenAt)
	w.number("active-time", consumer.ActiveAt)
	w.count("pel-count", owned)
	w.pending(group.OwnedFrom(consumer.Number, stream.ID{}), min(limit, owned), func(p stream.Pending) {
		w.Out.Array(3)
		replyID(w.Call, p.ID)
		w.Out.Int64(p.DeliveredAt)
		w.Out.Int64(p.Deliveries)
	})
}

// pending lists the first n entries.
func (w infoWriter) pending(entries iter.Seq[stream.Pending], n int, row func(stream.Pending)) {
	w.label("pending")
	w.Out.Array(n)
	for p := range entries {
		n--
		if n < 0 {
			return
		}
		row(p)
	}
}
