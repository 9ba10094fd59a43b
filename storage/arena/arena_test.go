package arena

import (
	"bytes"
	"runtime"
	"testing"
)

func TestBuffersDoNotOverlap(t *testing.T) {
	var a Arena
	for range 3 {
		var buffers [][]byte
		for i := range 200 {
			buffers = append(buffers, append(a.Room(i*i), bytes.Repeat([]byte{byte(i)}, i*i)...))
		}
		for i, b := range buffers {
			if bytes.Count(b, []byte{byte(i)}) != i*i {
				t.Fatalf("buffer %d was overwritten", i)
			}
		}
		a.Reset()
	}
}

// A script keeps each member that it writes, and may read a leaf between any two.
func TestAKeptBufferHoldsNoneOfThoseThatWereDropped(t *testing.T) {
	heapBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var a Arena
	kept := make([][]byte, 2000)
	before := heapBytes()
	for i := range kept {
		a.Room(10 << 10)
		kept[i] = a.Room(32)
	}
	if grown := heapBytes() - before; grown > 1<<20 {
		t.Errorf("%d buffers of 32 bytes hold %d", len(kept), grown)
	}
	runtime.KeepAlive(kept)
}
