package main

import (
	"runtime/debug"
	"testing"
)

func TestMemoryLimitLeavesRoomOutsideTheHeap(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	limitMemory(1200<<20, 600<<20)
	want := int64(1200<<20 - programBytes)
	if builtWithCgo() {
		want -= 600 << 20 / 32
	}
	if got := debug.SetMemoryLimit(-1); got != want {
		t.Errorf("the limit is %d, want %d", got, want)
	}
	if got := heapLimit(32<<20, 200<<20); got != 20<<20 {
		t.Errorf("after the budget shrank below the block cache, the limit is %d", got)
	}
}
