package oplog

import (
	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/members"
)

// Op is one operation of a record. Only the fields that its code names are set; the others are
// left over from earlier operations. The bytes point into the record.
type Op struct {
	Code byte
	// Target is the record that an edit changes, or an event's root. Source is where a Move takes
	// the value from. Both are indexes into Reader.Keys.
	Target, Source int
	// Data is the value of a Put or a Create, what a Splice or a SpliceNode inserts, a History's id,
	// an Event's name, or a Message's payload.
	Data []byte
	// At and Remove are of a Splice or a SpliceNode, and Index of the latter.
	At, Index, Remove int
	// Span is of a Drop or a Retain.
	Span format.Span
	// List is the keys that a Retain keeps, or the parts of a Detail.
	List    [][]byte
	Member  members.Edit
	Count   catalog.CountChange
	Binding catalog.Binding
	// Format is a Raise's.
	Format format.Version
	// DB is an Event's.
	DB int
	// Type and Replaced are a Detail's.
	Type, Replaced format.Type
	// Sharded and Channel are a Message's.
	Sharded bool
	Channel []byte
}

// Reader decodes one record after another, and reuses its memory. It panics with a fault on a bad one.
type Reader struct {
	rest format.Decoder
	keys [][]byte
	op   Op
	// memberKey is that of the record's last Member.
	memberKey []byte
}

// Reset begins a record, and returns its time in Unix milliseconds and the next id that was unused then.
func (r *Reader) Reset(record []byte) (time int64, nextID uint64) {
	r.rest, r.keys, r.memberKey = record, r.keys[:0], nil
	return int64(r.rest.Uint()), r.rest.Uint()
}

// Keys are those of the stored records that the operations so far have named, in that order.
func (r *Reader) Keys() [][]byte { return r.keys }

// Next returns the next operation, which is valid until the next call, or nil at the record's end.
func (r *Reader) Next() *Op {
	d, op := &r.rest, &r.op
	if len(*d) == 0 {
		clear(r.keys) // They would keep a large record in memory.
		*r = Reader{keys: r.keys[:0]}
		return nil
	}
	op.Code = d.Take(1)[0]
	switch op.Code {
	case Put, Create, Delete:
		op.Target, op.Data = r.named(), d.Bytes()
	case Move:
		op.Target, op.Data, op.Source = r.named(), d.Bytes(), r.named()
	case Splice:
		op.Target, op.At, op.Remove, op.Data = r.named(), d.Int(), d.Int(), d.Bytes()
	case SpliceNode:
		op.Target, op.At, op.Index, op.Remove, op.Data = r.named(), d.Int(), d.Int(), d.Int(), d.Bytes()
	case Retain:
		op.Span, op.List = format.Span{Start: d.Bytes(), End: d.Bytes()}, r.list()
	case Member:
		op.Member = r.member()
	case Drop:
		op.Span = format.Span{Start: d.Bytes(), End: d.Bytes()}
	case Count:
		op.Count.Tally = catalog.Tally{Namespace: d.Uint(), Slot: d.Int()}
		op.Count.Counts = format.Counts{Keys: d.Signed(), Expiring: d.Signed()}
	case Bind:
		op.Binding = catalog.Binding{DB: d.Int(), Namespace: d.Uint()}
	case History:
		op.Data = d.Bytes()
	case Raise:
		op.Format = format.Version(d.Int())
		fault.Must(op.Format.RefuseUnknown("the log"))
	case Event:
		op.Target, op.DB, op.Data = r.named(), d.Int(), d.Bytes()
	case Detail:
		op.Type, op.Replaced, op.List = format.Type(d.Int()), format.Type(d.Int()), r.list()
	case Message:
		op.Sharded, op.Channel, op.Data = d.Int() != 0, d.Bytes(), d.Bytes()
	default:
		fault.Must(fault.Corruptf("unknown log operation %d", op.Code))
	}
	return op
}

// named reads a stored record's key the first time, and its number from 1 after that.
func (r *Reader) named() (index int) {
	number := r.rest.Uint()
	if number == 0 {
		r.keys = append(r.keys, r.rest.Bytes())
		return len(r.keys) - 1
	}
	if number > uint64(len(r.keys)) {
		fault.Must(fault.Corruptf("a log record refers to a key that it has not named"))
	}
	return int(number - 1)
}

// list returns a new slice, which the caller may keep.
func (r *Reader) list() (items [][]byte) {
	for range r.rest.Int() {
		items = append(items, r.rest.Bytes())
	}
	return items
}
