package storage

import "encoding/binary"

// effects is what a transaction does besides editing records.
type effects struct {
	drops    []span
	counts   []countChange
	bindings []binding
	events   []Event
	messages []Message
	history  string
}

// effectsMark is the length of each list at a savepoint.
type effectsMark struct{ drops, counts, bindings, events, messages int }

type countChange struct {
	namespace uint64
	Counts
}

// binding gives a database another namespace.
type binding struct {
	db        int
	namespace uint64
}

// Event says that something happened to a key. Every write raises at least one.
// Name is that of Redis's keyspace notification, such as "lpush" or "expired".
type Event struct {
	DB   int
	Name string
	// Expired counts the parts of the value that expired. It is not logged.
	Expired int
	root    *entry
}

// Key is the name of the key.
func (e Event) Key() []byte {
	_, name := splitRootKey(e.root.key)
	return name
}

// Message is something published, which is delivered only if its transaction commits.
type Message struct {
	Sharded          bool
	Channel, Payload []byte
}

// SetEvent names the event that the following writes raise for their keys.
// Creation, deletion, expiry and changes of deadline raise their own.
func (tx *Tx) SetEvent(name string) { tx.event = name }

// Publish adds a message to the transaction.
func (tx *Tx) Publish(m Message) {
	m.Channel, m.Payload = tx.Clone(m.Channel), tx.Clone(m.Payload)
	tx.effects.messages = append(tx.effects.messages, m)
}

// raise adds an event, unless it is the one that this step raised last.
func (tx *Tx) raise(root *entry, name string) {
	events := tx.effects.events
	if last := len(events) - 1; root.draft || last >= tx.mark.effects.events &&
		events[last].root == root && events[last].DB == root.db && events[last].Name == name {
		return
	}
	tx.effects.events = append(events, Event{DB: root.db, Name: name, root: root})
}

// RaiseExpired is like Raise, for an event by which some parts of the value expire.
func (k Key) RaiseExpired(event string, parts int) {
	if k.Raise(event); !k.root.draft {
		k.tx.effects.events[len(k.tx.effects.events)-1].Expired += parts
	}
}

// drop deletes all records in a span. Nothing may read or write there again.
func (tx *Tx) drop(keys span) { tx.effects.drops = append(tx.effects.drops, keys) }

func (tx *Tx) count(namespace uint64, change Counts) {
	counts := tx.effects.counts
	if last := len(counts) - 1; last >= tx.mark.effects.counts && counts[last].namespace == namespace {
		counts[last].add(change)
		return
	}
	tx.effects.counts = append(counts, countChange{namespace, change})
}

func (f *effects) mark() effectsMark {
	return effectsMark{len(f.drops), len(f.counts), len(f.bindings), len(f.events), len(f.messages)}
}

func (f *effects) truncate(m effectsMark) {
	f.drops, f.counts, f.bindings = f.drops[:m.drops], f.counts[:m.counts], f.bindings[:m.bindings]
	f.events, f.messages = f.events[:m.events], f.messages[:m.messages]
}

func (f *effects) reset() {
	const keptEffects = 1024
	if len(f.drops)+len(f.messages)+len(f.history) > 0 || cap(f.events) > keptEffects {
		*f = effects{}
	}
	f.truncate(effectsMark{})
}

// logEffects completes the log record.
func (tx *Tx) logEffects() {
	f := &tx.effects
	for _, d := range f.drops {
		tx.ops = appendBytes(appendBytes(append(tx.ops, opDrop), d.start), d.end)
	}
	for _, b := range f.bindings {
		tx.ops = binary.AppendUvarint(appendNumber(append(tx.ops, opBind), b.db), b.namespace)
	}
	for _, c := range f.counts {
		tx.ops = binary.AppendUvarint(append(tx.ops, opCount), c.namespace)
		tx.ops = binary.AppendVarint(binary.AppendVarint(tx.ops, c.Keys), c.Expiring)
	}
	if f.history != "" {
		tx.ops = appendBytes(append(tx.ops, opHistory), f.history)
	}
	for _, e := range f.events {
		tx.beginOp(opEvent, e.root)
		tx.ops = appendBytes(appendNumber(tx.ops, e.DB), e.Name)
	}
	for _, m := range f.messages {
		var sharded byte
		if m.Sharded {
			sharded = 1
		}
		tx.ops = appendBytes(appendBytes(append(tx.ops, opMessage, sharded), m.Channel), m.Payload)
	}
}
