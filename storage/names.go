package storage

import (
	"fmt"
	"sync"
	"sync/atomic"

	"cairn/storage/fault"
	"cairn/storage/format"
)

// MaxNameBytes is the longest name of a new key. Pebble keeps the first and the last
// key of each table in memory and in its manifest, so a name can cost its length for good.
// A key that has a longer name already works like any other.
const MaxNameBytes = 1 << 20

// checkNewName comes before a key is created.
func (k Key) checkNewName() {
	if len(k.root.key) <= unclaimedBytes {
		return
	}
	if _, name := format.SplitRootKey(k.root.key); len(name) > MaxNameBytes {
		fault.Must(fmt.Errorf("the name of a new key may have at most %d bytes, and the one that begins %q has %d", MaxNameBytes, name[:32], len(name)))
	}
	k.tx.NeedRecord(len(k.root.key))
}

// longestName is the length of the longest name that has been written, or that bounded a table at the first scan.
type longestName struct {
	surveyed sync.Once
	bytes    atomic.Int64
}

func (n *longestName) note(bytes int) {
	for known := n.bytes.Load(); int64(bytes) > known && !n.bytes.CompareAndSwap(known, int64(bytes)); {
		known = n.bytes.Load()
	}
}

// needNames comes before a walk of keys. Pebble reads their blocks without asking, so
// the memory is claimed ahead, for names as long as the store is known to have.
func (tx *Tx) needNames() {
	const heldNames = 4 // In the blocks of several levels.
	s := tx.store
	s.longestName.surveyed.Do(func() { s.longestName.note(s.tables.LongestBound()) })
	tx.NeedRecord(heldNames * int(s.longestName.bytes.Load()))
}
