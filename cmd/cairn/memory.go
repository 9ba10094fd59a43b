package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"

	"cairn/server/status"
	"cairn/storage"
)

const (
	// programBytes is about how much of the binary and the C library is resident.
	programBytes = 32 << 20
	// minHeadroomBytes is the least that may be allocated between two collections.
	minHeadroomBytes = 4 << 20
)

// collector is what Go's collector has been told.
var collector struct {
	sync.Mutex
	budget, share int64
	// inUse is what the last collections left. The least counts, since each also
	// keeps what was allocated while it ran.
	inUse   [4]int64
	follows sync.Once
}

// limitMemory gives Go's collector what is left of the budget. The block cache
// keeps the size that it got from the budget at the start.
func limitMemory(budget, budgetAtStart int64) {
	outsideHeap := int64(programBytes)
	if builtWithCgo() {
		outsideHeap += storage.BlockCacheBytes(budgetAtStart)
	}
	collector.Lock()
	collector.budget, collector.share = budget, heapLimit(budget, outsideHeap)
	setMemoryLimit()
	collector.Unlock()
	collector.follows.Do(func() { followCollections(struct{}{}) })
}

// heapLimit stays above the caches' shares.
func heapLimit(budget, outsideHeap int64) int64 { return max(budget-outsideHeap, budget/8*5) }

// followCollections runs again after each collection, which frees the object that it makes.
func followCollections(struct{}) {
	collector.Lock()
	defer collector.Unlock()
	copy(collector.inUse[1:], collector.inUse[:])
	collector.inUse[0] = memoryInUse()
	setMemoryLimit()
	runtime.AddCleanup(new(*byte), followCollections, struct{}{})
}

// setMemoryLimit keeps the limit above the memory in use. At or below that, the
// collector would run without pause, also in an idle server, and free nothing.
// It needs the lock.
func setMemoryLimit() {
	inUse := slices.Min(collector.inUse[:])
	// With cgo, a compaction of large elements holds many of them outside the heap.
	share := min(collector.share, collector.budget-status.ForeignBytes()-2*minHeadroomBytes)
	// Go itself keeps 3% of the limit spare.
	debug.SetMemoryLimit(max(share, inUse+inUse/32+minHeadroomBytes))
}

// memoryInUse is the part of Go's memory that the last collection could not free.
func memoryInUse() int64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	total, released, free, objects, live := bytes(0), bytes(1), bytes(2), bytes(3), bytes(4)
	return total - released - free - objects + live
}

func builtWithCgo() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}
