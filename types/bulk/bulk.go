// Package bulk builds the trees of a new collection, of any size, from entries that come in any order.
package bulk

import (
	"errors"

	"cairn/storage"
	"cairn/storage/tree"
)

// maxTrees is how many trees of one value a Loader can fill.
const maxTrees = 16

var errRepeated = errors.New("an element comes twice")

// Loader sorts entries, on disk if need be, so that each page is written once.
// It may be used for one value after another.
type Loader struct {
	// Room is a buffer in which the caller may build an entry.
	Room []byte

	key     storage.Key
	entries [maxTrees]*storage.Sorter
	spare   [maxTrees]*storage.Sorter // Of earlier values.
}

// Begin starts on a key that does not exist.
func (l *Loader) Begin(key storage.Key) {
	l.key = key
	clear(l.entries[:])
}

// Add copies an entry for the tree with that index.
func (l *Loader) Add(tree int, key, value []byte) {
	if l.entries[tree] == nil {
		l.entries[tree] = l.key.Tx().RenewSorter(l.spare[tree])
		l.spare[tree] = l.entries[tree]
	}
	l.entries[tree].Add(key, value)
}

// Finish creates the key, if tree 0 got any entries, and fills its trees, which are given
// in the order of their indexes. After an error the transaction must fail.
func (l *Loader) Finish(t storage.Type, trees ...tree.Tree) error {
	if l.entries[0] == nil {
		return nil
	}
	l.key.Create(t)
	for index, table := range trees {
		if entries := l.entries[index]; entries != nil && !table.Load(entries) {
			return errRepeated
		}
	}
	return nil
}
