package cache

import (
	"bytes"
	"slices"

	"cairn/storage/format"
	"cairn/storage/sorter"
)

// Sort sorts records by key.
func Sort(records []*Record) {
	unsorted := slices.Clone(records)
	for i, item := range sorter.Order(len(records), func(index int) []byte { return unsorted[index].Key() }) {
		records[i] = unsorted[item.Index]
	}
}

// Merge merges two sorted lists. Where both have a key, newer wins.
func Merge(newer, older []*Record) []*Record {
	if len(newer) == 0 {
		return older
	}
	merged := make([]*Record, 0, len(newer)+len(older))
	for len(newer) > 0 && len(older) > 0 {
		order := bytes.Compare(newer[0].Key(), older[0].Key())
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

// CountBefore returns how many of the sorted records have a key below this one.
func CountBefore(records []*Record, key []byte) int {
	n, _ := slices.BinarySearchFunc(records, key, func(r *Record, key []byte) int { return bytes.Compare(r.Key(), key) })
	return n
}

// Within returns a new list of the records whose keys lie in a span.
func Within(records []*Record, keys format.Span) []*Record {
	var kept []*Record
	for _, r := range records {
		if keys.Contains(r.Key()) {
			kept = append(kept, r)
		}
	}
	return kept
}
