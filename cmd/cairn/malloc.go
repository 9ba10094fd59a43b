//go:build cgo && linux

package main

// Pebble's block cache lies in C's heap. glibc gives each thread an arena of its
// own, and blocks that one thread loaded and another evicted leave them all half
// empty: the cache then takes twice its size. glibc also learns to keep large
// blocks that were freed, unless it is given a threshold. This runs before Go starts a thread.

/*
#include <malloc.h>

__attribute__((constructor)) static void tuneMalloc(void) {
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
#endif
}
*/
import "C"
