// Package cache keeps records in memory within a byte limit: clean ones that were read from the
// tables, and dirty ones that await a checkpoint. An [Epoch] lists the dirty records of one checkpoint.
package cache

import (
	"bytes"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"cairn/storage/format"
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
	// hotWrites is how many commits in one epoch make it worth storing a record whole.
	hotWrites = 8
)

var hashSeed = maphash.MakeSeed()

// Hash returns the hash of a key that the cache's methods take. It differs from one process to the next.
func Hash(key []byte) uint64 { return maphash.Bytes(hashSeed, key) }

// Cache holds records by key within a byte limit. Dirty records
// exist nowhere else but in the log, and are never evicted.
type Cache struct {
	shards          [shardCount]shard
	shardLimit      atomic.Int64
	shardLoan       atomic.Int64 // What each shard does without for now.
	cleanGeneration atomic.Uint64
	hasEvicted      atomic.Bool
	members         dirtyMembers
	memberBytes     atomic.Int64 // What those take of the limit.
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
	record *Record
	hash   uint32
	// generation is the low bits of the record's. Eviction passes over most dirty
	// records by it alone, where looking at each would miss the processor's cache.
	generation uint16
	referenced bool
	// writes counts, up to hotWrites, the commits that wrote the record in the last epoch that had any.
	writes uint8
}

// seemsDirty is wrong for a few records that were written long ago, and for a while only.
func (at *slot) seemsDirty(clean uint64) bool {
	return at.generation != 0 && at.generation-uint16(clean)-1 < 64
}

// New returns an empty cache, which keeps no clean record until SetLimit.
func New() *Cache {
	c := &Cache{}
	for i := range c.shards {
		c.shards[i].slots = make([]slot, firstShardSlots)
	}
	return c
}

// SetLimit sets how much memory the records may take. A lower limit takes full effect with Shrink.
func (c *Cache) SetLimit(limitBytes int64) {
	c.shardLimit.Store(limitBytes / shardCount)
	c.hasEvicted.Store(false)
}

// Lend makes room for memory that is needed elsewhere, in place of the last loan.
// It goes by eighths of the cache, and leaves two.
func (c *Cache) Lend(bytes int64) {
	eighth := max(1, c.shardLimit.Load()/8)
	if loan := min(bytes/shardCount/eighth, 6) * eighth; c.shardLoan.Swap(loan) < loan {
		c.Shrink()
	}
}

func (c *Cache) shard(hash uint64) *shard { return &c.shards[hash>>(64-shardBits)] }

// find returns the key's slot, or the empty one where it would go.
func (s *shard) find(hash uint64, key []byte) *slot { return &s.slots[s.search(hash, key)] }

func (s *shard) search(hash uint64, key []byte) (index uint32) {
	mask := uint32(len(s.slots) - 1)
	for i := uint32(hash) & mask; ; i = (i + 1) & mask {
		if at := &s.slots[i]; at.record == nil || at.hash == uint32(hash) && bytes.Equal(at.record.Key(), key) {
			return i
		}
	}
}

// HasEvicted reports whether records have pushed each other out since the limit was set.
func (c *Cache) HasEvicted() bool { return c.hasEvicted.Load() }

// IsCold reports whether the cache is full, and a write of the record would probably be alone in making a checkpoint store it.
func (c *Cache) IsCold(hash uint64, key []byte) bool {
	s := c.shard(hash)
	if !s.full.Load() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.find(hash, key)
	return at.record == nil || at.record.generation <= c.cleanGeneration.Load() && at.writes < hotWrites
}

// Get returns a key's record, or nil if it is not cached. The caller must hold the lock of the Redis key that it belongs
// to.
func (c *Cache) Get(hash uint64, key []byte) *Record {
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

// Peek copies up to limit bytes of a value, for readers that do not hold its key's lock.
// It returns nil if the key is not cached.
func (c *Cache) Peek(key []byte, limit int) *Record {
	hash := Hash(key)
	s := c.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.find(hash, key).record
	if r == nil {
		return nil
	}
	value := r.Value()
	return NewRecord(key, value[:min(limit, len(value))], r.Exists())
}

// Welcomes reports whether a record read from Pebble should be kept. Once the cache
// is full, a part of a value gets in only by luck. The busy ones soon have it, and the many
// that are read once do not push out the roots and branches that lead to them.
func (c *Cache) Welcomes(hash uint64, key []byte) bool {
	return key[0] != format.TagPage && key[0] < format.TagMember || !c.shard(hash).full.Load() || rand.N(admissionOdds) == 0
}

// Fill adds a record read from Pebble, unless another reader was faster.
func (c *Cache) Fill(hash uint64, r *Record) {
	s := c.shard(hash)
	s.mu.Lock()
	if at := s.find(hash, r.Key()); at.record == nil {
		c.store(s, at, hash, r)
	}
	s.mu.Unlock()
}

// store puts r in the slot that find returned, which is invalid afterwards.
func (c *Cache) store(s *shard, at *slot, hash uint64, r *Record) {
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

func (c *Cache) evict(s *shard, steps int) {
	limit, clean := max(0, c.shardLimit.Load()-c.shardLoan.Load()-c.memberBytes.Load()/shardCount), c.cleanGeneration.Load()
	for ; s.bytes > limit && steps > 0; steps-- {
		s.hand += clockStride
		i := s.hand & uint32(len(s.slots)-1)
		switch at := &s.slots[i]; {
		case at.referenced:
			at.referenced = false
		case at.record != nil && !at.seemsDirty(clean) && at.record.generation <= clean:
			if s.remove(i); !c.hasEvicted.Load() {
				c.hasEvicted.Store(true)
			}
		}
	}
	if full := s.bytes > limit-2*format.ChunkBytes; full != s.full.Load() {
		s.full.Store(full)
	}
}

// Shrink brings every shard back under the limit, as far as dirty records allow.
func (c *Cache) Shrink() {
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

// RandomKey returns the key of a cached record within keys, if a few tries find one.
func (c *Cache) RandomKey(keys format.Span) []byte {
	for range 64 {
		s := &c.shards[rand.N(shardCount)]
		s.mu.Lock()
		r := s.slots[rand.N(len(s.slots))].record
		s.mu.Unlock()
		if r != nil && keys.Contains(r.Key()) {
			return r.Key()
		}
	}
	return nil
}

// Size returns how many records are cached, and the memory that they take.
func (c *Cache) Size() (records int, sizeBytes int64) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		records, sizeBytes = records+s.used, sizeBytes+s.bytes
		s.mu.Unlock()
	}
	return records, sizeBytes
}
