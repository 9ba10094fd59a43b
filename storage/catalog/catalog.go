// Package catalog is the state of a store that lies in no record: the log's position and histories,
// the namespace of each database, and the counts of keys. A namespace is the number in the keys of a
// database's records; flushing or swapping databases only binds them to other namespaces.
package catalog

import (
	"bytes"
	"encoding/binary"

	"cairn/storage/format"
	"cairn/storage/wal"
)

// LogTimes tells when a log was last added to, in Unix milliseconds.
type LogTimes struct {
	Record int64
	// Change leaves out what a store writes unasked. It is 0 if there has been none since the checkpoint that Open found.
	Change int64
}

// Catalog is the state that is not in records. Each checkpoint stores it.
type Catalog struct {
	Position  wal.Position // The log is applied up to here.
	Time      int64        // No later record of the store's own is before it. It is in Unix milliseconds.
	Times     LogTimes
	NextID    uint64 // The first unused id as of the checkpoint. A running store counts on by itself.
	Histories []History
	Origin    string // The id of the first history, once that has left Histories.
	Mode      format.Mode
	Format    format.Version
	// Namespaces is indexed by database. Only a transaction that locks the whole
	// store changes it, so any transaction may read it.
	Namespaces []uint64
	spaces     map[uint64]*space
}

// space is a namespace that a database is bound to.
type space struct {
	format.Counts
	slots         *SlotCounts // Only in a cluster.
	due, lastPick []byte
}

// New returns the catalog of an empty store, which has no databases until Grow.
func New() Catalog {
	return Catalog{NextID: format.FirstID, Format: format.First, spaces: map[uint64]*space{}}
}

// Grow adds empty databases until there are n.
func (c *Catalog) Grow(n int) {
	for db := len(c.Namespaces); db < n; db++ {
		c.Namespaces = append(c.Namespaces, uint64(db))
		c.spaces[uint64(db)] = &space{}
	}
}

// Counts returns the size of a namespace, which is 0 if no database is bound to it.
func (c *Catalog) Counts(namespace uint64) format.Counts {
	if s := c.spaces[namespace]; s != nil {
		return s.Counts
	}
	return format.Counts{}
}

// HintFiled lowers Due, if need be, to the key of an expiry hint that exists.
func (c *Catalog) HintFiled(key []byte) {
	namespace, _, _ := format.SplitHintKey(key)
	if s := c.spaces[namespace]; s != nil && bytes.Compare(key, s.due) < 0 {
		s.due = bytes.Clone(key)
	}
}

// Encode returns the value of the catalog's record.
func (c *Catalog) Encode() []byte {
	var b []byte
	put := func(numbers ...uint64) {
		for _, n := range numbers {
			b = binary.AppendUvarint(b, n)
		}
	}
	put(uint64(c.Position), uint64(c.Times.Record), c.NextID, uint64(len(c.Histories)))
	for _, h := range c.Histories {
		b = format.AppendBytes(b, h.ID)
		put(uint64(h.Start))
	}
	put(uint64(c.Mode), uint64(len(c.Namespaces)))
	for _, namespace := range c.Namespaces {
		counts := c.Counts(namespace)
		put(namespace, uint64(counts.Keys), uint64(counts.Expiring))
		b = c.spaces[namespace].slots.appendTo(b)
	}
	b = format.AppendBytes(b, c.Origin)
	for _, h := range c.Histories {
		put(uint64(h.Time))
	}
	put(uint64(c.Format))
	return b
}

// Decode reads what Encode wrote. It panics with a fault if that ends early.
func Decode(d format.Decoder) Catalog {
	c := New()
	c.Position, c.Time, c.NextID = wal.Position(d.Uint()), int64(d.Uint()), d.Uint()
	c.Times.Record = c.Time
	for range d.Int() {
		c.Histories = append(c.Histories, History{ID: string(d.Bytes()), Start: wal.Position(d.Uint())})
	}
	c.Mode = format.Mode(d.Int())
	for range d.Int() {
		namespace := d.Uint()
		c.Namespaces = append(c.Namespaces, namespace)
		c.spaces[namespace] = &space{Counts: format.Counts{Keys: int64(d.Uint()), Expiring: int64(d.Uint())}}
		c.spaces[namespace].decodeSlots(&d)
	}
	if len(d) > 0 { // The first release wrote no more, and reads no further.
		c.Origin = string(d.Bytes())
		for i := range c.Histories {
			c.Histories[i].Time = int64(d.Uint())
		}
	}
	if len(d) > 0 {
		c.Format = format.Version(d.Int())
	}
	return c
}

// Due returns a key before which a namespace has no expiry hint, or nil if it may have any.
// It is not stored. Starting there, the sweeper never seeks across the tombstones that it left.
func (c *Catalog) Due(namespace uint64) []byte {
	if s := c.spaces[namespace]; s != nil {
		return s.due
	}
	return nil
}

// SetDue sets what Due returns, for a namespace that a database is bound to.
func (c *Catalog) SetDue(namespace uint64, key []byte) { c.spaces[namespace].due = key }

// SwapLastPick remembers the root key that RANDOMKEY gave last, and returns the one before. It is not stored.
func (c *Catalog) SwapLastPick(namespace uint64, key []byte) (last []byte) {
	if s := c.spaces[namespace]; s != nil {
		last, s.lastPick = s.lastPick, key
	}
	return last
}

// Slots returns how many keys a namespace has in each slot, or nil if none were ever counted,
// as outside a cluster. The counts must not be changed.
func (c *Catalog) Slots(namespace uint64) *SlotCounts {
	if s := c.spaces[namespace]; s != nil {
		return s.slots
	}
	return nil
}
