// Package rebuild has the steps by which a type makes a sound value from the remnant of a damaged one.
package rebuild

import (
	"fmt"

	"cairn/storage"
)

// Bytes makes the Rebuild of a type that is stored as bytes. It keeps only a result that passes check.
func Bytes(check func(storage.Key) error) func(to storage.Key, from *storage.Remnant) (lack string) {
	return func(to storage.Key, from *storage.Remnant) string {
		if !from.IsChunked() {
			return ""
		}
		if from.CopyTo(to) && check(to) != nil {
			to.Delete()
		}
		if from.LacksPages {
			return "some of its bytes are lost, and read as zeros"
		}
		return ""
	}
}

// Fill makes a draft a value with what is left of a remnant's trees. Adopted says that some leaves
// were found without their branches. The note tells what is lost besides elements, and continues a sentence.
type Fill func(draft storage.Key, from *storage.Remnant, adopted bool) (note string)

// Trees makes the Rebuild of a type whose elements are in tree 0. It keeps only a result that passes check.
func Trees(fill Fill, check func(storage.Key) error) func(to storage.Key, from *storage.Remnant) (lack string) {
	return func(to storage.Key, from *storage.Remnant) string {
		draft := to.Tx().Draft()
		note := fill(draft, from, from.AdoptLeaves())
		if !draft.Exists() || check(draft) != nil {
			return ""
		}
		kept, had := draft.Tree(0).Len(), from.Len(0)
		from.Replace(to, draft)
		if kept == had && note == "" {
			return ""
		}
		return fmt.Sprintf("it keeps %d of %d elements%s", kept, had, note)
	}
}

// CopyTree copies what is left of a tree that is sorted or keyless.
func CopyTree(to storage.Key, from *storage.Remnant, tree int) {
	entries := to.Tree(tree).Appender()
	for key, value := range from.Entries(tree) {
		entries.Add(key, value)
	}
	entries.Finish()
}
