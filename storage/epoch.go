package storage

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tidwall/btree"
)

// epoch is everything written between two checkpoints. Store.mu guards it until
// it is frozen; after that only its index changes.
type epoch struct {
	firstGeneration uint64
	start           Position
	records         [tagCount][]*record // By tag, in the order of their first write.
	drops           []span
	bytes           int64
	largeBytes      int64 // Of the large records among them.
	// replacedBytes is the size of the stored records that it replaces. For one that was not cached it is a guess.
	replacedBytes int64
	unsized       bool // It deletes a page whose size is not known.
	unlogged      bool // It holds changes of this copy alone, which the log lacks.
	index         [tagCount]dirtyIndex
}

// dirtyIndex orders an epoch's keys for scans. Scans bring it up to date, so
// writers do not pay for an order that nobody asks for.
type dirtyIndex struct {
	mu      sync.Mutex
	keys    btree.Set[string]
	indexed int
}

// dirtyOverheadBytes is a record's share of the list and the index.
const dirtyOverheadBytes = 48

// add lists r in the place of old, the cached record that it replaces, if any.
func (p *epoch) add(r, old *record, knownAbsent bool) {
	list := &p.records[r.key()[0]]
	p.bytes += r.footprint()
	p.largeBytes += r.largeBytes()
	if old != nil && old.generation >= p.firstGeneration {
		p.bytes -= old.footprint()
		p.largeBytes -= old.largeBytes()
		r.dirtyIndex, (*list)[old.listIndex()] = old.dirtyIndex, r
		return
	}
	p.bytes += dirtyOverheadBytes
	if old != nil && old.exists() {
		p.replacedBytes += int64(old.storedBytes())
	} else if old == nil && !knownAbsent && !r.exists() && r.key()[0] == tagPage {
		p.replacedBytes, p.unsized = p.replacedBytes+nodeBytes, true
	} else if old == nil && !knownAbsent {
		p.replacedBytes += int64(r.storedBytes())
	}
	r.setDirty(len(*list), old == nil && !knownAbsent || old != nil && old.exists())
	*list = append(*list, r)
}

func (p *epoch) addDrop(keys span) {
	p.drops = append(p.drops, keys)
	p.bytes += int64(len(keys.start)+len(keys.end)) + dirtyOverheadBytes
}

// dirtyKeys returns the first limit keys that an epoch has written within keys,
// which must all have one tag. The keys must not be changed.
func (s *Store) dirtyKeys(p *epoch, keys span, limit int) [][]byte {
	const batch = 4096 // Keeps the hold on s.mu short.
	tag := keys.start[0]
	index := &p.index[tag]
	index.mu.Lock()
	defer index.mu.Unlock()
	for more := true; more; {
		s.mu.Lock()
		added := p.records[tag][index.indexed:]
		more = len(added) > batch
		added = slices.Clone(added[:min(batch, len(added))])
		s.mu.Unlock()
		for _, r := range added {
			index.keys.Insert(string(r.key()))
		}
		index.indexed += len(added)
	}
	found := make([][]byte, 0, min(limit, index.keys.Len()))
	end := string(keys.end)
	index.keys.Ascend(string(keys.start), func(key string) bool {
		if key < end {
			found = append(found, unsafe.Slice(unsafe.StringData(key), len(key)))
		}
		return key < end && len(found) < limit
	})
	return found
}

// epochs returns those not yet in Pebble, newest first. It needs s.mu.
func (s *Store) epochs() []*epoch {
	if s.frozen != nil {
		return []*epoch{s.dirty, s.frozen.epoch}
	}
	return []*epoch{s.dirty}
}
