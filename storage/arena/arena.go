// Package arena gives a transaction buffers that it gives back all at once, so that most leave no garbage.
package arena

import "sync"

const (
	// MaxBytes is the largest buffer that may be reused.
	MaxBytes = chunkBytes / 2

	chunkBytes = 64 << 10
	// maxHeldChunks bounds what a long transaction holds. Each later buffer is left to Go's collector by itself,
	// since one that stays in use would keep all others of its chunk.
	maxHeldChunks = 3
)

type chunk [chunkBytes]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// Arena is for one goroutine. The zero Arena is empty, and holds no memory.
type Arena struct {
	held  [maxHeldChunks]*chunk
	taken int
	free  []byte
}

// Room returns an empty buffer of this capacity, which is valid until Reset.
func (a *Arena) Room(bytes int) []byte {
	if bytes > len(a.free) || a.free == nil {
		if bytes > MaxBytes || a.taken == maxHeldChunks {
			return make([]byte, 0, bytes)
		}
		a.held[a.taken] = chunks.Get().(*chunk)
		a.free = a.held[a.taken][:]
		a.taken++
	}
	room := a.free[:0:bytes]
	a.free = a.free[bytes:]
	return room
}

// Reset takes back all buffers.
func (a *Arena) Reset() {
	if a.taken == 0 {
		return
	}
	for _, c := range a.held[:a.taken] {
		chunks.Put(c)
	}
	*a = Arena{}
}
