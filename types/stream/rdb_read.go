package stream

import (
	"sync"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// decoder reads one stream after another.
type decoder struct {
	*types.Decoder
	valueType byte
	entries   loader
	master    fieldNames
	groupName []byte
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func readRDB(from *types.Decoder, valueType byte, key storage.Key) (empty bool) {
	d := decoders.Get().(*decoder)
	d.Decoder, d.valueType = from, valueType
	d.stream(key)
	if cap(d.entries.value)+d.master.footprint()+cap(d.groupName) <= maxPooledBytes {
		*d = decoder{entries: loader{value: d.entries.value}, master: d.master, groupName: d.groupName}
		decoders.Put(d)
	}
	return false // A stream may have no entries.
}

func (d *decoder) stream(key storage.Key) {
	s := d.entries.begin(key)
	for range d.Counted {
		d.node()
	}
	length := d.Length()
	state := State{LastID: d.id(), EntriesAdded: int64(length)}
	if d.valueType >= rdb.TypeStream2 {
		d.id() // The first entry's.
		state.MaxDeletedID, state.EntriesAdded = d.id(), int64(d.Length())
	}
	d.Reject(d.entries.finish(length, state))
	for range d.Counted {
		d.group(s)
	}
	if d.valueType >= rdb.TypeStream4 {
		d.idempotence(s)
	}
}

func (d *decoder) id() ID {
	return ID{Millis: d.Length(), Sequence: d.Length()}
}

func (d *decoder) rawID() ID { return trailingID(d.Fixed(idBytes)) }

func (d *decoder) node() {
	const damaged = "a stream's node is damaged"
	d.Text = d.String(d.Text[:0])
	if len(d.Text) != idBytes {
		d.Malformed(damaged)
		return
	}
	first, node := trailingID(d.Text), d.Elements(rdb.Listpack)
	live, deleted := node.Int(), node.Int()
	d.master.reset()
	for left := node.Int(); left > 0 && d.Err() == nil; left-- {
		d.Text = node.String(d.Text[:0])
		d.master.add(d.Text)
		d.bound(len(d.master.joined) + 8*d.master.count())
	}
	end := node.Int()
	for node.More() {
		if d.entry(node, first) {
			live--
		} else {
			deleted--
		}
	}
	if end != 0 || live != 0 || deleted != 0 {
		d.Malformed(damaged)
	}
}

// bound limits what is held in memory as it does a single string.
func (d *decoder) bound(size int) {
	if uint64(size) > d.Limit {
		d.Fail(rdb.ErrTooLong)
	}
}

func (d *decoder) entry(node *rdb.Elements, first ID) (live bool) {
	flags := node.Int()
	id := ID{Millis: first.Millis + uint64(node.Int()), Sequence: first.Sequence + uint64(node.Int())}
	same, fields := flags&entrySameFields != 0, int64(d.master.count())
	if !same {
		fields = node.Int()
	}
	d.entries.beginEntry(fields)
	for i := 0; int64(i) < fields && d.Err() == nil; i++ {
		if same {
			d.entries.text(d.master.at(i))
		} else {
			d.Text = node.String(d.Text[:0])
			d.entries.text(d.Text)
		}
		d.Text = node.String(d.Text[:0])
		d.bound(d.entries.text(d.Text))
	}
	if node.Int() != entryElements(fields, same) {
		d.Malformed("a stream's entry is damaged")
	}
	live = flags&entryDeleted == 0
	if live && d.Err() == nil {
		d.Reject(d.entries.endEntry(id))
	}
	return live
}

func (d *decoder) group(s Stream) {
	d.groupName = d.String(d.groupName[:0])
	if _, taken := s.Group(d.groupName); taken {
		d.Malformed("a stream's group comes twice")
	}
	g := s.NewGroup(d.groupName)
	g.LastID = d.id()
	if d.valueType >= rdb.TypeStream2 {
		g.EntriesRead = int64(d.Length())
	} else {
		g.EntriesRead = s.estimateEntriesRead(g.LastID)
	}
	if g.EntriesRead < UnknownEntriesRead {
		d.Malformed("a group has read a negative number of entries")
	}
	unowned := 0
	for range d.Counted {
		unowned++
		if !g.loadPending(d.rawID(), int64(d.Uint64()), int64(d.Length())) {
			d.Malformed("a pending entry comes twice")
		}
	}
	for range d.Counted {
		unowned -= d.assign(&g, d.consumer(&g))
	}
	if d.valueType >= rdb.TypeStream5 {
		unowned -= d.assign(&g, 0)
	}
	if unowned != 0 {
		d.Malformed("a pending entry has no consumer")
	}
	g.Save()
}

func (d *decoder) consumer(g *Group) ConsumerNumber {
	d.Name = d.String(d.Name[:0])
	if _, taken := g.Consumer(d.Name); taken {
		d.Malformed("a group's consumer comes twice")
	}
	c := g.NewConsumer(d.Name)
	c.SeenAt = int64(d.Uint64())
	c.ActiveAt = c.SeenAt
	if d.valueType >= rdb.TypeStream3 {
		c.ActiveAt = int64(d.Uint64())
	}
	g.SaveConsumer(c)
	return c.Number
}

func (d *decoder) assign(g *Group, owner ConsumerNumber) (entries int) {
	for range d.Counted {
		entries++
		if !g.assign(d.rawID(), owner) {
			d.Malformed("a consumer's entry is not pending, or is another's")
		}
	}
	return entries
}

func (d *decoder) idempotence(s Stream) {
	state := s.Idempotence()
	state.Seconds, state.MaxSize = int64(d.Length()), int64(d.Length())
	if state.Seconds < 1 || state.Seconds > MaxTokenSeconds || state.MaxSize < 1 || state.MaxSize > MaxTokens {
		d.Malformed("a stream's limits for tokens are out of range")
	}
	if state != s.Idempotence() {
		s.SetIdempotence(state)
	}
	for range d.Counted {
		d.Name = d.String(d.Name[:0])
		for range d.Counted {
			d.Text = d.String(d.Text[:0])
			id := d.id()
			if _, repeated := s.Duplicate(d.Name, d.Text); repeated || id == (ID{}) {
				d.Malformed("a producer's token comes twice, or has no ID")
				return
			}
			s.Remember(d.Name, d.Text, id)
		}
	}
	state = s.Idempotence()
	state.Added, state.Duplicates = int64(d.Length()), int64(d.Length())
	if state != s.Idempotence() {
		s.SetIdempotence(state)
	}
}
