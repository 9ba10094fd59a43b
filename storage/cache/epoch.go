package cache

import (
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
	"cairn/storage/wal"
)

// Epoch is everything written between two checkpoints. One mutex of its owner's guards it until
// Next is called; after that it can be read without.
type Epoch struct {
	// Start is the log position at which it begins.
	Start wal.Position
	// Drops are the spans that it deletes whole.
	Drops []format.Span
	// Members are those of loose leaves. Its other records are listed by Records.
	Members members.Table
	// Bytes is the memory that it takes, of which LargeBytes are in large records.
	Bytes, LargeBytes int64
	// ReplacedBytes is the size of the stored records that it replaces. For one that was not cached it is a guess.
	ReplacedBytes int64
	Unsized       bool // It deletes a page whose size is not known.
	Unlogged      bool // It holds changes of this copy alone, which the log lacks.

	firstGeneration, generation uint64                     // Only records of the last are changed in place.
	records                     [format.TagCount][]*Record // By tag, in the order of their first write.
	index                       [format.TagCount]dirtyIndex
}

// FirstEpoch returns the epoch with which a new cache begins.
func FirstEpoch(start wal.Position) *Epoch {
	return &Epoch{Start: start, firstGeneration: 1, generation: 1}
}

// Next returns the epoch that follows. Nothing may be written to this one afterwards.
func (p *Epoch) Next(start wal.Position) *Epoch {
	return &Epoch{Start: start, firstGeneration: p.generation + 1, generation: p.generation + 1}
}

// Records returns the dirty records with a tag, in no order. The list must not be changed.
func (p *Epoch) Records(tag byte) []*Record { return p.records[tag] }

// MemberRecords returns copies of the dirty members, in order.
func (p *Epoch) MemberRecords() (records []*Record) {
	for key, value := range p.Members.Records {
		records = append(records, NewRecord(key, value, value != nil))
	}
	return records
}

// Pin has writers copy the records that are dirty now before they change them, so that a reader can keep them.
func (p *Epoch) Pin() { p.generation++ }

// dirtyIndex orders an epoch's keys for scans. Scans bring it up to date, so
// writers do not pay for an order that nobody asks for.
type dirtyIndex struct {
	mu      sync.Mutex
	places  btree.Map[string, int] // In the epoch's list.
	indexed int
}

// dirtyOverheadBytes is a record's share of the list and the index.
const dirtyOverheadBytes = 56

// add lists r in the place of old, the cached record that it replaces, if any.
func (p *Epoch) add(r, old *Record, knownAbsent bool) {
	list := &p.records[r.Key()[0]]
	p.Bytes += r.footprint()
	p.LargeBytes += r.largeBytes()
	if old != nil && old.generation >= p.firstGeneration {
		p.Bytes -= old.footprint()
		p.LargeBytes -= old.largeBytes()
		r.dirtyIndex, (*list)[old.listIndex()] = old.dirtyIndex, r
		return
	}
	p.Bytes += dirtyOverheadBytes
	if old != nil && old.Exists() {
		p.ReplacedBytes += int64(old.StoredBytes())
	} else if old == nil && !knownAbsent && !r.Exists() && r.Key()[0] == format.TagPage {
		p.ReplacedBytes, p.Unsized = p.ReplacedBytes+node.MaxBytes, true
	} else if old == nil && !knownAbsent {
		p.ReplacedBytes += int64(r.StoredBytes())
	}
	r.setDirty(len(*list), old == nil && !knownAbsent || old != nil && old.Exists())
	*list = append(*list, r)
}

// AddDrop notes that the epoch deletes all records in a span.
func (p *Epoch) AddDrop(keys format.Span) {
	p.Drops = append(p.Drops, keys)
	p.Bytes += int64(len(keys.Start)+len(keys.End)) + dirtyOverheadBytes
}

// CopyFirst copies the first limit records that an epoch has written within keys, which must all
// have one tag. Their values are cut after valueBytes. Guard is the mutex that guards the epoch,
// which the caller must not hold.
// It stops early among long keys, and reports whether there may be more.
func (p *Epoch) CopyFirst(guard *sync.Mutex, keys format.Span, limit, valueBytes int, into *Copies) (found []*Record, more bool) {
	const batch, few, maxKeyBytes = 4096, 64, 256 << 10 // These keep the hold on guard short.
	list, index := &p.records[keys.Start[0]], &p.index[keys.Start[0]]
	index.mu.Lock()
	defer index.mu.Unlock()
	guard.Lock()
	defer guard.Unlock()
	for len(*list)-index.indexed > few {
		added := slices.Clone((*list)[index.indexed:min(index.indexed+batch, len(*list))])
		guard.Unlock()
		index.add(added)
		guard.Lock()
	}
	index.add((*list)[index.indexed:])
	found = make([]*Record, 0, min(limit, index.places.Len()))
	end, keyBytes := string(keys.End), 0
	index.places.Ascend(string(keys.Start), func(key string, place int) bool {
		if key >= end {
			return false
		}
		r := (*list)[place]
		found = append(found, into.add(r.Key(), r.Value()[:min(valueBytes, len(r.Value()))], r.Exists()))
		keyBytes += len(key)
		more = len(found) == limit || keyBytes > maxKeyBytes
		return !more
	})
	return found, more
}

func (x *dirtyIndex) add(records []*Record) {
	for _, r := range records {
		x.places.Set(string(r.Key()), x.indexed)
		x.indexed++
	}
}
