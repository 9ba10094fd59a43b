package storage

import (
	"bytes"
	"cmp"
	"slices"
)

// ranked is an item's index, and eight bytes of its key. Most comparisons need
// no more, and following a pointer to the key would miss the CPU's cache.
type ranked struct {
	prefix uint64
	index  int
}

// sortedOrder orders n items by key, and equal ones by index.
func sortedOrder(n int, key func(index int) []byte) []ranked {
	items := make([]ranked, n)
	for i := range items {
		items[i].index = i
	}
	sortFrom(items, key, 0)
	return items
}

// sortFrom takes items whose keys agree before depth.
func sortFrom(items []ranked, key func(index int) []byte, depth int) {
	longer := false
	for i := range items {
		var prefix [8]byte
		whole := key(items[i].index)
		copy(prefix[:], whole[min(depth, len(whole)):])
		items[i].prefix, longer = be.Uint64(prefix[:]), longer || len(whole) > depth
	}
	if !longer || depth > 256 { // Keys that differ only in length, or very late.
		slices.SortFunc(items, func(a, b ranked) int { return cmp.Or(bytes.Compare(key(a.index), key(b.index)), a.index-b.index) })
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

func sortRecords(records []*record) {
	unsorted := slices.Clone(records)
	for i, item := range sortedOrder(len(records), func(index int) []byte { return unsorted[index].key() }) {
		records[i] = unsorted[item.index]
	}
}

// mergeRecords merges two sorted lists. Where both have a key, newer wins.
func mergeRecords(newer, older []*record) []*record {
	if len(newer) == 0 {
		return older
	}
	merged := make([]*record, 0, len(newer)+len(older))
	for len(newer) > 0 && len(older) > 0 {
		order := bytes.Compare(newer[0].key(), older[0].key())
		if order > 0 {
			merged = append(merged, older[0])
		} else {
			merged, newer = append(merged, newer[0]), newer[1:]
		}
		if order >= 0 {
			older = older[1:]
		}
	}
	return append(append(merged, newer...), older...)
}
