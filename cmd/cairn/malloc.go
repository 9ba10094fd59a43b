//go:build cgo && linux

package main

// Pebble's block cache lies in C's heap. glibc gives each thread an arena of its
// own, and blocks that one thread loaded and another evicted leave them all half
// empty: the cache then takes twice its size. This runs before Go starts a thread.

/*
#include <malloc.h>

__attribute__((constructor)) static void useOneArena(void) {
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
}
*/
import "C"
