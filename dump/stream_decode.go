package dump

import (
	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// The limits of XCFGSET.
const maxTokenSeconds, maxTokens = 86400, 10000

// streamDecoder is the part of a decoder that reads streams.
type streamDecoder struct {
	*decoder
	valueType byte
	entries   types.StreamLoader
	master    fieldNames
	groupName []byte
}

func (d *streamDecoder) read(from *decoder, valueType byte, key storage.Key) {
	d.decoder, d.valueType = from, valueType
	s := d.entries.Begin(key)
	for range d.Counted {
		d.node()
	}
	length := d.Length()
	state := types.StreamState{LastID: d.id(), EntriesAdded: int64(length)}
	if valueType >= rdb.TypeStream2 {
		d.id() // The first entry's.
		state.MaxDeletedID, state.EntriesAdded = d.id(), int64(d.Length())
	}
	d.reject(d.entries.Finish(length, state))
	for range d.Counted {
		d.group(s)
	}
	if valueType >= rdb.TypeStream4 {
		d.idempotence(s)
	}
}

func (d *streamDecoder) id() types.StreamID {
	return types.StreamID{Millis: d.Length(), Sequence: d.Length()}
}

func (d *streamDecoder) rawID() types.StreamID { return decodeRawID(d.Fixed(rawIDBytes)) }

func (d *streamDecoder) node() {
	const damaged = "a stream's node is damaged"
	if d.text = d.String(d.text[:0]); len(d.text) != rawIDBytes {
		d.malformed(damaged)
		return
	}
	first, node := decodeRawID(d.text), d.Elements(rdb.Listpack)
	live, deleted := node.Int(), node.Int()
	d.master.reset()
	for left := node.Int(); left > 0 && d.Err() == nil; left-- {
		d.text = node.String(d.text[:0])
		d.master.add(d.text)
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
		d.malformed(damaged)
	}
}

// bound limits what is held in memory as it does a single string.
func (d *streamDecoder) bound(size int) {
	if uint64(size) > d.Limit {
		d.Fail(rdb.ErrTooLong)
	}
}

func (d *streamDecoder) entry(node *rdb.Elements, first types.StreamID) (live bool) {
	flags := node.Int()
	id := types.StreamID{Millis: first.Millis + uint64(node.Int()), Sequence: first.Sequence + uint64(node.Int())}
	same, fields := flags&entrySameFields != 0, int64(d.master.count())
	if !same {
		fields = node.Int()
	}
	d.entries.BeginEntry(fields)
	for i := 0; int64(i) < fields && d.Err() == nil; i++ {
		if same {
			d.entries.Text(d.master.at(i))
		} else {
			d.text = node.String(d.text[:0])
			d.entries.Text(d.text)
		}
		d.text = node.String(d.text[:0])
		d.bound(d.entries.Text(d.text))
	}
	if node.Int() != entryElements(fields, same) {
		d.malformed("a stream's entry is damaged")
	}
	if live = flags&entryDeleted == 0; live && d.Err() == nil {
		d.reject(d.entries.EndEntry(id))
	}
	return live
}

func (d *streamDecoder) group(s types.Stream) {
	d.groupName = d.String(d.groupName[:0])
	if _, taken := s.Group(d.groupName); taken {
		d.malformed("a stream's group comes twice")
	}
	g := s.NewGroup(d.groupName)
	if g.LastID = d.id(); d.valueType >= rdb.TypeStream2 {
		g.EntriesRead = int64(d.Length())
	} else {
		g.EntriesRead = s.EstimateEntriesRead(g.LastID)
	}
	if g.EntriesRead < types.UnknownEntriesRead {
		d.malformed("a group has read a negative number of entries")
	}
	unowned := 0
	for range d.Counted {
		if unowned++; !g.LoadPending(d.rawID(), int64(d.Uint64()), int64(d.Length())) {
			d.malformed("a pending entry comes twice")
		}
	}
	for range d.Counted {
		unowned -= d.assign(&g, d.consumer(&g))
	}
	if d.valueType >= rdb.TypeStream5 {
		unowned -= d.assign(&g, 0)
	}
	if unowned != 0 {
		d.malformed("a pending entry has no consumer")
	}
	g.Save()
}

func (d *streamDecoder) consumer(g *types.Group) types.ConsumerNumber {
	d.name = d.String(d.name[:0])
	if _, taken := g.Consumer(d.name); taken {
		d.malformed("a group's consumer comes twice")
	}
	c := g.NewConsumer(d.name)
	c.SeenAt = int64(d.Uint64())
	if c.ActiveAt = c.SeenAt; d.valueType >= rdb.TypeStream3 {
		c.ActiveAt = int64(d.Uint64())
	}
	g.SaveConsumer(c)
	return c.Number
}

func (d *streamDecoder) assign(g *types.Group, owner types.ConsumerNumber) (entries int) {
	for range d.Counted {
		if entries++; !g.Assign(d.rawID(), owner) {
			d.malformed("a consumer's entry is not pending, or is another's")
		}
	}
	return entries
}

func (d *streamDecoder) idempotence(s types.Stream) {
	state := s.Idempotence()
	state.Seconds, state.MaxSize = int64(d.Length()), int64(d.Length())
	if state.Seconds < 1 || state.Seconds > maxTokenSeconds || state.MaxSize < 1 || state.MaxSize > maxTokens {
		d.malformed("a stream's limits for tokens are out of range")
	}
	if state != s.Idempotence() {
		s.SetIdempotence(state)
	}
	for range d.Counted {
		d.name = d.String(d.name[:0])
		for range d.Counted {
			d.text = d.String(d.text[:0])
			id := d.id()
			if _, repeated := s.Duplicate(d.name, d.text); repeated || id == (types.StreamID{}) {
				d.malformed("a producer's token comes twice, or has no ID")
				return
			}
			s.Remember(d.name, d.text, id)
		}
	}
	state = s.Idempotence()
	if state.Added, state.Duplicates = int64(d.Length()), int64(d.Length()); state != s.Idempotence() {
		s.SetIdempotence(state)
	}
}
