package storage

import (
	"bytes"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

const (
	shardBits       = 8
	shardCount      = 1 << shardBits
	firstShardSlots = 16
	// evictionSteps bounds one insertion's search when most records are dirty.
	evictionSteps = 256
	// clockStride is odd, so that the hand visits every slot, and large, so that
	// it does not empty one end of a table while the other clogs.
	clockStride   = 0x9E3779B1
	admissionOdds = 8
)

var hashSeed = maphash.MakeSeed()

func hashKey(key []byte) uint64 { return maphash.Bytes(hashSeed, key) }

// cache holds records by key within a byte limit. Records newer than
// cleanGeneration exist nowhere else but in the log, and are never evicted.
type cache struct {
	shards          [shardCount]shard
	shardLimit      atomic.Int64
	shardLoan       atomic.Int64 // What each shard does without for now.
	cleanGeneration atomic.Uint64
	longestName     longestName // Of the data that the cache was made for.
}

// shard is an open-addressed table with linear probing and CLOCK eviction.
type shard struct {
	mu    sync.Mutex
	slots []slot
	used  int
	bytes int64
	hand  uint32
	full  atomic.Bool // There is hardly room for another chunk.
	_     [8]byte     // One shard to a cache line.
}

type slot struct {
	record *record
	hash   uint32
	// generation is the low bits of the record's. Eviction passes over most dirty
	// records by it alone, where looking at each would miss the processor's cache.
	generation uint16
	referenced bool
}

// seemsDirty is wrong for a few records that were written long ago, and for a while only.
func (at *slot) seemsDirty(clean uint64) bool {
	return at.generation != 0 && at.generation-uint16(clean)-1 < 64
}

func newCache() *cache {
	c := &cache{}
	for i := range c.shards {
		c.shards[i].slots = make([]slot, firstShardSlots)
	}
	return c
}

func (c *cache) setLimit(limitBytes int64) { c.shardLimit.Store(limitBytes / shardCount) }

// lend makes room for memory that is needed elsewhere, in place of the last loan.
// It goes by eighths of the cache, and leaves two.
func (c *cache) lend(bytes int64) {
	eighth := max(1, c.shardLimit.Load()/8)
	if loan := min(bytes/shardCount/eighth, 6) * eighth; c.shardLoan.Swap(loan) < loan {
		c.shrink()
	}
}

func (c *cache) shard(hash uint64) *shard { return &c.shards[hash>>(64-shardBits)] }

// find returns the key's slot, or the empty one where it would go.
func (s *shard) find(hash uint64, key []byte) *slot {
	mask := uint32(len(s.slots) - 1)
	for i := uint32(hash) & mask; ; i = (i + 1) & mask {
		at := &s.slots[i]
		if at.record == nil || at.hash == uint32(hash) && bytes.Equal(at.record.key(), key) {
			return at
		}
	}
}

func (c *cache) get(hash uint64, key []byte) *record {
	s := c.shard(hash)
	s.mu.Lock()
	at := s.find(hash, key)
	r := at.record
	if r != nil && !at.referenced {
		at.referenced = true
	}
	s.mu.Unlock()
	return r
}

// peek copies up to limit bytes of a value, for readers that do not hold its key's lock.
// It returns nil if the key is not cached.
func (c *cache) peek(key []byte, limit int) *record {
	hash := hashKey(key)
	s := c.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.find(hash, key).record
	if r == nil {
		return nil
	}
	value := r.value()
	return newRecord(key, value[:min(limit, len(value))], r.exists(), 0)
}

// welcomes reports whether a record read from Pebble should be kept. Once the cache
// is full, a page gets in only by luck. The busy ones soon have it, and the many
// that are read once do not push out the roots and branches that lead to them.
func (c *cache) welcomes(hash uint64, key []byte) bool {
	return key[0] != tagPage || !c.shard(hash).full.Load() || rand.N(admissionOdds) == 0
}

// fill adds a record read from Pebble, unless another reader was faster.
func (c *cache) fill(hash uint64, r *record) {
	s := c.shard(hash)
	s.mu.Lock()
	if at := s.find(hash, r.key()); at.record == nil {
		c.store(s, at, hash, r)
	}
	s.mu.Unlock()
}

// store puts r in the slot that find returned, which is invalid afterwards.
func (c *cache) store(s *shard, at *slot, hash uint64, r *record) {
	if at.record != nil {
		s.bytes -= at.record.footprint()
	} else {
		s.used++
	}
	at.record, at.hash, at.generation = r, uint32(hash), uint16(r.generation)
	s.bytes += r.footprint()
	c.evict(s, evictionSteps)
	if s.used*4 > len(s.slots)*3 {
		s.resize(2 * len(s.slots))
	}
}

func (c *cache) evict(s *shard, steps int) {
	limit, clean := max(0, c.shardLimit.Load()-c.shardLoan.Load()), c.cleanGeneration.Load()
	for ; s.bytes > limit && steps > 0; steps-- {
		s.hand += clockStride
		i := s.hand & uint32(len(s.slots)-1)
		switch at := &s.slots[i]; {
		case at.referenced:
			at.referenced = false
		case at.record != nil && !at.seemsDirty(clean) && at.record.generation <= clean:
			s.remove(i)
		}
	}
	if full := s.bytes > limit-2*ChunkBytes; full != s.full.Load() {
		s.full.Store(full)
	}
}

// shrink brings every shard back under the limit, as far as dirty records allow.
func (c *cache) shrink() {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		c.evict(s, 3*len(s.slots))
		if s.used*8 < len(s.slots) && len(s.slots) > firstShardSlots {
			s.resize(len(s.slots) / 2)
		}
		s.mu.Unlock()
	}
}

// remove closes the gap by moving later records of the probe run back.
func (s *shard) remove(gap uint32) {
	s.bytes -= s.slots[gap].record.footprint()
	s.used--
	mask := uint32(len(s.slots) - 1)
	for i := (gap + 1) & mask; s.slots[i].record != nil; i = (i + 1) & mask {
		if (i-s.slots[i].hash)&mask >= (i-gap)&mask {
			s.slots[gap], gap = s.slots[i], i
		}
	}
	s.slots[gap] = slot{}
}

func (s *shard) resize(slots int) {
	old := s.slots
	s.slots = make([]slot, slots)
	mask := uint32(slots - 1)
	for _, at := range old {
		if at.record == nil {
			continue
		}
		i := at.hash & mask
		for s.slots[i].record != nil {
			i = (i + 1) & mask
		}
		s.slots[i] = at
	}
}

// randomKey returns the key of a cached record within keys, if a few tries find one.
func (c *cache) randomKey(keys span) []byte {
	for range 64 {
		s := &c.shards[rand.N(shardCount)]
		s.mu.Lock()
		r := s.slots[rand.N(len(s.slots))].record
		s.mu.Unlock()
		if r != nil && keys.contains(r.key()) {
			return r.key()
		}
	}
	return nil
}

func (c *cache) size() (records int, sizeBytes int64) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		records, sizeBytes = records+s.used, sizeBytes+s.bytes
		s.mu.Unlock()
	}
	return records, sizeBytes
}
