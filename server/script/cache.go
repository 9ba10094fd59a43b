package script

import (
	"container/list"
	"crypto/sha1"
	"encoding/hex"
	"sync"
	"sync/atomic"

	luavm "cairn/server/script/lua"
)

// Script is a compiled script.
type Script struct {
	SHA   string
	sum   digest
	Flags Flags
	chunk *luavm.Chunk
	bytes int64 // About how much memory it takes.

	// These need Cache.mu.
	queue *list.List
	place *list.Element
}

// SHALength is the length of a script's name, which is its SHA-1 in hex.
const SHALength = 2 * sha1.Size

const (
	// maxEvalScripts is how many scripts are kept that only EVAL brought.
	maxEvalScripts = 500

	scriptOverheadBytes  = 1 << 10
	compiledBytesPerByte = 8
)

type digest [sha1.Size]byte

// Cache holds scripts by their SHA-1. It is safe for concurrent use, and ready as it is.
type Cache struct {
	mu      sync.Mutex
	scripts map[digest]*Script
	// Each queue has its least recently used script in front.
	evaluated, loaded list.List
	stats             CacheStats
	// latest is at the back of its queue, so using it again changes nothing and needs no lock. It may be nil.
	latest atomic.Pointer[Script]
}

// CacheStats is for INFO.
type CacheStats struct{ Scripts, Bytes, Evictions int64 }

// Find returns the script with a SHA-1 in either case, or nil.
func (c *Cache) Find(sha []byte) *Script {
	var sum digest
	if len(sha) != SHALength {
		return nil
	}
	if _, err := hex.Decode(sum[:], sha); err != nil {
		return nil
	}
	return c.use(sum, false)
}

func (c *Cache) use(sum digest, loaded bool) *Script {
	if s := c.latest.Load(); s != nil && s.sum == sum && !loaded {
		return s
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.scripts[sum]
	c.latest.Store(s)
	switch {
	case s == nil:
	case loaded && s.queue != &c.loaded:
		s.queue.Remove(s.place)
		s.queue, s.place = &c.loaded, c.loaded.PushBack(s)
	default:
		s.queue.MoveToBack(s.place)
	}
	return s
}

// Add returns the script of a source, compiling it if need be. To stay within
// limitBytes it drops others; those that are loaded, as by SCRIPT LOAD, go last.
func (c *Cache) Add(source []byte, loaded bool, limitBytes int64) (*Script, error) {
	sum := digest(sha1.Sum(source))
	if s := c.use(sum, loaded); s != nil {
		return s, nil
	}
	s, err := compile(string(source), sum)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if twin := c.scripts[sum]; twin != nil {
		loaded = loaded || twin.queue == &c.loaded
		c.remove(twin)
	}
	for len(c.scripts) > 0 && (c.stats.Bytes+s.bytes > limitBytes || !loaded && c.evaluated.Len() >= maxEvalScripts) {
		c.evict()
	}
	if s.queue = &c.evaluated; loaded {
		s.queue = &c.loaded
	}
	if c.scripts == nil {
		c.scripts = map[digest]*Script{}
	}
	c.scripts[sum], s.place = s, s.queue.PushBack(s)
	c.stats.Bytes += s.bytes
	c.latest.Store(s)
	return s, nil
}

func compile(source string, sum digest) (*Script, error) {
	flags, code, err := parseScriptHeader(source)
	if err != nil {
		return nil, err
	}
	chunk, err := luavm.Compile(code, "@user_script")
	if err != nil {
		return nil, errorf("ERR Error compiling script (new function): %v", err)
	}
	return &Script{
		SHA: hex.EncodeToString(sum[:]), sum: sum, Flags: flags, chunk: chunk,
		bytes: scriptOverheadBytes + compiledBytesPerByte*int64(len(source)),
	}, nil
}

func (c *Cache) evict() {
	oldest := c.evaluated.Front()
	if oldest == nil {
		oldest = c.loaded.Front()
	}
	c.remove(oldest.Value.(*Script))
	c.stats.Evictions++
}

func (c *Cache) remove(s *Script) {
	s.queue.Remove(s.place)
	delete(c.scripts, s.sum)
	c.stats.Bytes -= s.bytes
}

// Flush drops every script.
func (c *Cache) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scripts, c.stats.Bytes = nil, 0
	c.latest.Store(nil)
	c.evaluated.Init()
	c.loaded.Init()
}

// ResetEvictions is for CONFIG RESETSTAT.
func (c *Cache) ResetEvictions() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.Evictions = 0
}

// Stats reports the cache's size.
func (c *Cache) Stats() CacheStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.Scripts = int64(len(c.scripts))
	return c.stats
}
