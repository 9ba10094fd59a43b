// Package arena gives a transaction buffers that it gives back all at once, so that most leave no garbage.
package arena

import "sync"

const (
	// MaxBytes is the largest buffer that may be reused.
	MaxBytes = wideBytes / 2

	chunkBytes = 64 << 10
	// wideBytes holds a range of elements of some KB. Few transactions need such a chunk.
	wideBytes = 320 << 10
	// maxHeldChunks bounds what a long transaction holds. Each later buffer is left to Go's collector by itself,
	// since one that stays in use would keep all others of its chunk.
	maxHeldChunks = 3
)

type (
	chunk     [chunkBytes]byte
	wideChunk [wideBytes]byte
)

var (
	chunks     = sync.Pool{New: func() any { return new(chunk) }}
	wideChunks = sync.Pool{New: func() any { return new(wideChunk) }}
)

// Arena is for one goroutine. The zero Arena is empty, and holds no memory.
type Arena struct {
	held           [maxHeldChunks]*chunk
	taken          int
	wide           *wideChunk
	free, wideFree []byte
}

// Room returns an empty buffer of this capacity, which is valid until Reset.
func (a *Arena) Room(bytes int) []byte {
	switch {
	case bytes <= len(a.free) && a.free != nil:
	case bytes > chunkBytes/2:
		return a.wideRoom(bytes)
	case a.taken == maxHeldChunks:
		return make([]byte, 0, bytes)
	default:
		a.held[a.taken] = chunks.Get().(*chunk)
		a.free = a.held[a.taken][:]
		a.taken++
	}
	return cut(&a.free, bytes)
}

func (a *Arena) wideRoom(bytes int) []byte {
	if a.wide == nil && bytes <= MaxBytes {
		a.wide = wideChunks.Get().(*wideChunk)
		a.wideFree = a.wide[:]
	}
	if bytes > min(MaxBytes, len(a.wideFree)) {
		return make([]byte, 0, bytes)
	}
	return cut(&a.wideFree, bytes)
}

func cut(free *[]byte, bytes int) (room []byte) {
	room, *free = (*free)[:0:bytes], (*free)[bytes:]
	return room
}

// Reset takes back all buffers.
func (a *Arena) Reset() {
	if a.taken == 0 && a.wide == nil {
		return
	}
	for _, c := range a.held[:a.taken] {
		chunks.Put(c)
	}
	if a.wide != nil {
		wideChunks.Put(a.wide)
	}
	*a = Arena{}
}
