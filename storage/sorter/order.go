package sorter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// ranked is an item's index, and eight bytes of its key. Most comparisons need
// no more, and following a pointer to the key would miss the CPU's cache.
type ranked struct {
	prefix uint64
	Index  int
}

// Order orders n items by key, and equal ones by index.
func Order(n int, key func(index int) []byte) []ranked {
	items := make([]ranked, n)
	for i := range items {
		items[i].Index = i
	}
	sortFrom(items, key, 0)
	return items
}

// sortFrom takes items whose keys agree before depth.
func sortFrom(items []ranked, key func(index int) []byte, depth int) {
	longer := false
	for i := range items {
		var prefix [8]byte
		whole := key(items[i].Index)
		copy(prefix[:], whole[min(depth, len(whole)):])
		items[i].prefix, longer = binary.BigEndian.Uint64(prefix[:]), longer || len(whole) > depth
	}
	if !longer || depth > 256 { // Keys that differ only in length, or very late.
		slices.SortFunc(items, func(a, b ranked) int { return cmp.Or(bytes.Compare(key(a.Index), key(b.Index)), a.Index-b.Index) })
		return
	}
	slices.SortFunc(items, func(a, b ranked) int { return cmp.Compare(a.prefix, b.prefix) })
	for len(items) > 0 {
		run := 1
		for run < len(items) && items[run].prefix == items[0].prefix {
			run++
		}
		if run > 1 {
			sortFrom(items[:run], key, depth+8)
		}
		items = items[run:]
	}
}
