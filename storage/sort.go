package storage

import (
	"bytes"
	"cmp"
	"slices"
)

// sortRecords sorts records with distinct keys. Most comparisons use eight key
// bytes kept beside the pointer, since following it would miss the CPU's cache.
func sortRecords(records []*record) {
	type prefixed struct {
		prefix uint64
		record *record
	}
	var sortFrom func(items []prefixed, depth int)
	sortFrom = func(items []prefixed, depth int) {
		longer := false
		for i := range items {
			var prefix [8]byte
			key := items[i].record.key()
			copy(prefix[:], key[min(depth, len(key)):])
			items[i].prefix, longer = be.Uint64(prefix[:]), longer || len(key) > depth
		}
		if !longer || depth > 256 { // Keys that differ only in length, or very late.
			slices.SortFunc(items, func(a, b prefixed) int { return bytes.Compare(a.record.key(), b.record.key()) })
			return
		}
		slices.SortFunc(items, func(a, b prefixed) int { return cmp.Compare(a.prefix, b.prefix) })
		for len(items) > 0 {
			run := 1
			for run < len(items) && items[run].prefix == items[0].prefix {
				run++
			}
			if run > 1 {
				sortFrom(items[:run], depth+8)
			}
			items = items[run:]
		}
	}
	items := make([]prefixed, len(records))
	for i, r := range records {
		items[i].record = r
	}
	sortFrom(items, 0)
	for i, item := range items {
		records[i] = item.record
	}
}

// mergeRecords merges two sorted lists. Where both have a key, newer wins.
func mergeRecords(newer, older []*record) []*record {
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
