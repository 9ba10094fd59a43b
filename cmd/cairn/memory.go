package main

import (
	"runtime/debug"
	"slices"

	"cairn/storage"
)

// programBytes is about how much of the binary and the C library is resident.
const programBytes = 32 << 20

// limitMemory gives Go's collector what is left of the budget. The block cache
// keeps the size that it got from the budget at the start.
func limitMemory(budget, budgetAtStart int64) {
	outsideHeap := int64(programBytes)
	if builtWithCgo() {
		outsideHeap += storage.BlockCacheBytes(budgetAtStart)
	}
	debug.SetMemoryLimit(heapLimit(budget, outsideHeap))
}

// heapLimit stays above the caches' shares: below them the collector would run
// without pause, and free nothing.
func heapLimit(budget, outsideHeap int64) int64 { return max(budget-outsideHeap, budget/8*5) }

func builtWithCgo() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}
