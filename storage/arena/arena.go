// Package arena gives a transaction buffers that it gives back all at once, so that most leave no garbage.
package arena

import (
	"runtime"
	"sync"
)

const (
	// MaxBytes is the largest buffer that may be reused.
	MaxBytes = wideBytes / 2

	chunkBytes, wideBytes = 64 << 10, 320 << 10
	// These bound what a long transaction holds. Each later buffer is left to Go's collector by itself,
	// since one that stays in use would keep all others of its chunk.
	maxHeldChunks, maxHeldWide = 2, 3
)

type (
	chunk [chunkBytes]byte
	// wideChunk is for ranges of elements of some KB.
	wideChunk [wideBytes]byte
)

var (
	chunks = sync.Pool{New: func() any { return new(chunk) }}
	// wideChunks are all that there will be, since no budget counts them. One that is nil is yet to be made.
	wideChunks = newWideChunks(min(runtime.GOMAXPROCS(0), 8) * maxHeldWide)
)

func newWideChunks(count int) chan *wideChunk {
	free := make(chan *wideChunk, count)
	for range count {
		free <- nil
	}
	return free
}

// Arena is for one goroutine. The zero Arena is empty, and holds no memory. One that was used must be Reset.
type Arena struct {
	held             [maxHeldChunks]*chunk
	wide             [maxHeldWide]*wideChunk
	taken, takenWide int
	free             []byte
}

// Room returns an empty buffer of this capacity, which is valid until Reset.
func (a *Arena) Room(bytes int) []byte {
	if (bytes > len(a.free) || a.free == nil) && !a.grow(bytes) {
		return make([]byte, 0, bytes)
	}
	room := a.free[:0:bytes]
	a.free = a.free[bytes:]
	return room
}

// grow reports whether it got a chunk for a buffer of this size.
func (a *Arena) grow(bytes int) bool {
	if bytes <= chunkBytes/2 && a.taken < maxHeldChunks {
		a.held[a.taken] = chunks.Get().(*chunk)
		a.free = a.held[a.taken][:]
		a.taken++
		return true
	}
	if bytes > MaxBytes || a.takenWide == maxHeldWide {
		return false
	}
	select {
	case c := <-wideChunks:
		if c == nil {
			c = new(wideChunk)
		}
		a.wide[a.takenWide], a.free = c, c[:]
		a.takenWide++
		return true
	default:
		return false
	}
}

// Reset takes back all buffers.
func (a *Arena) Reset() {
	if a.free == nil {
		return
	}
	for _, c := range a.held[:a.taken] {
		chunks.Put(c)
	}
	for _, c := range a.wide[:a.takenWide] {
		wideChunks <- c
	}
	*a = Arena{}
}
