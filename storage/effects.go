package storage

import (
	"cmp"
	"encoding/binary"

	"cairn/storage/catalog"
	"cairn/storage/format"
	"cairn/storage/oplog"
)

// effects is what a transaction does besides editing records.
type effects struct {
	drops    []format.Span
	counts   []catalog.CountChange
	bindings []catalog.Binding
	events   []Event
	messages []Message
	history  string
	format   format.Version // What the transaction raises the store's format to, or 0.
	folded   int            // How many counts and bindings foldEffects left.
	// idleFlushes are databases that were flushed while empty. They are not logged.
	idleFlushes []int
	// replaced is the root whose value was last replaced whole, until its next event.
	replaced     *entry
	replacedType format.Type
}

// eventExpired is raised for a key that is deleted because its deadline has passed.
const eventExpired = "expired"

// effectsMark is the length of each list at a savepoint.
type effectsMark struct{ drops, counts, bindings, events, messages, idleFlushes int }

// Event says that something happened to a key. Every write raises at least one.
// Name is that of Redis's keyspace notification, such as "lpush" or "expired".
type Event struct {
	DB   int
	Name string
	// Type is the key's at the time, and Replaced that of a value that the write replaced whole, or 0.
	Type, Replaced format.Type
	// Expired counts the parts of the value that expired. It is not logged.
	Expired int
	// Parts names the parts of the value that the event concerns, if the store notes them.
	Parts [][]byte
	root  *entry
}

// Key is the name of the key.
func (e Event) Key() []byte {
	_, name := format.SplitRootKey(e.root.key)
	return name
}

// Message is something published, which is delivered only if its transaction commits.
type Message struct {
	Sharded          bool
	Channel, Payload []byte
	// EventsBefore is how many of its transaction's events come before it. It is not logged.
	EventsBefore int
	local        bool
}

// IsLocal reports whether the message came from PublishLocally.
func (m Message) IsLocal() bool { return m.local }

// SetEvent names the event that the following writes raise for their keys.
// Creation, deletion, expiry and changes of deadline raise their own.
func (tx *Tx) SetEvent(name string) { tx.event = name }

// Publish adds a message to the transaction. It waits for all earlier changes, unless replicas have yet to confirm them.
func (tx *Tx) Publish(m Message) {
	tx.Observe(tx.store.lastConfirmedChange())
	m.Channel, m.Payload = tx.Clone(m.Channel), tx.Clone(m.Payload)
	tx.copiedBytes += len(m.Channel) + len(m.Payload)
	tx.changes++
	m.EventsBefore = len(tx.effects.events)
	tx.effects.messages = append(tx.effects.messages, m)
}

// PublishLocally is like Publish, but the message stays out of the log. Even a
// transaction that only reads may call it.
func (tx *Tx) PublishLocally(m Message) {
	m.local = true
	tx.Publish(m)
}

// EventCount is how many events the transaction has raised.
func (tx *Tx) EventCount() int { return len(tx.effects.events) }

// Peek reports whether a key exists, and counts as neither a hit nor a miss.
func (tx *Tx) Peek(name []byte) bool {
	hits, misses := tx.hits, tx.misses
	key := tx.Key(name)
	defer key.Release()
	tx.hits, tx.misses = hits, misses
	return key.Exists()
}

// NoteParts says whether events name the parts of a value that they concern.
func (s *Store) NoteParts(on bool) { s.settings.notesParts.Store(on) }

// NotesParts reports whether NotePart does anything.
func (k Key) NotesParts() bool { return k.tx.store.settings.notesParts.Load() }

// NotePart adds a part to an event that this step has raised for the key, if
// there is one. An empty name stands for the event of the running command.
func (k Key) NotePart(event string, part []byte) {
	if !k.NotesParts() {
		return
	}
	tx := k.tx
	for i := len(tx.effects.events) - 1; i >= tx.mark.effects.events; i-- {
		if e := &tx.effects.events[i]; e.root == k.root && e.Name == cmp.Or(event, tx.event) {
			e.Parts = append(e.Parts, tx.Clone(part))
			return
		}
	}
}

// raise adds an event, unless it is the one that this step raised last.
func (tx *Tx) raise(root *entry, name string) {
	f, events := &tx.effects, tx.effects.events
	if name != eventExpired && !root.draft {
		tx.changes++
	}
	var replaced format.Type
	if f.replaced == root {
		replaced, f.replaced = f.replacedType, nil
	}
	if last := len(events) - 1; tx.unheard(root) || replaced == 0 && last >= tx.mark.effects.events &&
		events[last].root == root && events[last].DB == root.db && events[last].Name == name {
		return
	}
	f.events = append(events, Event{DB: root.db, Name: name, Type: Key{tx, root}.Type(), Replaced: replaced, root: root})
}

// RaiseExpired is like Raise, for an event by which some parts of the value expire.
func (k Key) RaiseExpired(event string, parts int) {
	k.Raise(event)
	if !k.tx.unheard(k.root) {
		k.tx.effects.events[len(k.tx.effects.events)-1].Expired += parts
	}
}

// drop deletes all records in a span. Nothing may read or write there again.
func (tx *Tx) drop(keys format.Span) { tx.effects.drops = append(tx.effects.drops, keys) }

func (tx *Tx) count(of catalog.Tally, change format.Counts) {
	counts := tx.effects.counts
	if last := len(counts) - 1; last >= tx.mark.effects.counts && counts[last].Tally == of {
		counts[last].Add(change)
		return
	}
	tx.effects.counts = append(counts, catalog.CountChange{Tally: of, Counts: change})
}

func (f *effects) mark() effectsMark {
	return effectsMark{len(f.drops), len(f.counts), len(f.bindings), len(f.events), len(f.messages), len(f.idleFlushes)}
}

func (f *effects) truncate(m effectsMark) {
	f.drops, f.counts, f.bindings = f.drops[:m.drops], f.counts[:m.counts], f.bindings[:m.bindings]
	f.events, f.messages = f.events[:m.events], f.messages[:m.messages]
	f.idleFlushes, f.replaced = f.idleFlushes[:m.idleFlushes], nil
}

func (f *effects) reset() {
	const keptEffects = 1024
	if len(f.drops)+len(f.history) > 0 || f.format != 0 || cap(f.events)+cap(f.messages) > keptEffects {
		*f = effects{}
	}
	clear(f.events) // They point into the arena.
	clear(f.messages)
	f.truncate(effectsMark{})
	f.folded = 0
}

// logEffects adds all but the messages to the log record.
func (tx *Tx) logEffects() {
	f := &tx.effects
	for _, d := range f.drops {
		tx.ops = format.AppendBytes(format.AppendBytes(append(tx.ops, oplog.Drop), d.Start), d.End)
	}
	for _, b := range f.bindings {
		tx.ops = binary.AppendUvarint(format.AppendNumber(append(tx.ops, oplog.Bind), b.DB), b.Namespace)
	}
	for _, c := range f.counts {
		tx.ops = format.AppendNumber(binary.AppendUvarint(append(tx.ops, oplog.Count), c.Namespace), c.Slot)
		tx.ops = binary.AppendVarint(binary.AppendVarint(tx.ops, c.Keys), c.Expiring)
	}
	if f.history != "" {
		tx.ops = format.AppendBytes(append(tx.ops, oplog.History), f.history)
	}
	if f.format != 0 {
		tx.ops = format.AppendNumber(append(tx.ops, oplog.Raise), int(f.format))
	}
	for _, e := range f.events {
		tx.beginOp(oplog.Event, e.root)
		tx.ops = format.AppendBytes(format.AppendNumber(tx.ops, e.DB), e.Name)
		tx.logDetail(&e)
	}
}

// logDetail adds what a replica cannot tell from the key as the record leaves it.
func (tx *Tx) logDetail(e *Event) {
	if e.Replaced == 0 && len(e.Parts) == 0 && (e.Type == 0 || e.Type == Key{tx, e.root}.Type()) {
		return
	}
	tx.ops = format.AppendNumber(format.AppendNumber(append(tx.ops, oplog.Detail), int(e.Type)), int(e.Replaced))
	tx.ops = format.AppendNumber(tx.ops, len(e.Parts))
	for _, part := range e.Parts {
		tx.ops = format.AppendBytes(tx.ops, part)
	}
}

func (tx *Tx) logMessages() {
	for _, m := range tx.effects.messages {
		if m.local || !tx.store.logsMessages() {
			continue
		}
		var sharded byte
		if m.Sharded {
			sharded = 1
		}
		tx.ops = format.AppendBytes(format.AppendBytes(append(tx.ops, oplog.Message, sharded), m.Channel), m.Payload)
	}
}

// update returns what the effects do to the catalog.
func (f *effects) update() catalog.Update {
	isChange := len(f.bindings) > 0 || len(f.events) > 0 && f.events[0].Name != eventExpired && f.events[0].Expired == 0
	return catalog.Update{History: f.history, Format: f.format, Bindings: f.bindings, Counts: f.counts, IsChange: isChange}
}
