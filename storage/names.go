package storage

import "fmt"

// MaxNameBytes is the longest name of a new key. Pebble keeps the first and the last
// key of each table in memory and in its manifest, so a name can cost its length for good.
// A key that has a longer name already works like any other.
const MaxNameBytes = 1 << 20

// checkNewName comes before a key is created.
func (k Key) checkNewName() {
	if len(k.root.key) <= MaxNameBytes {
		return
	}
	if _, name := splitRootKey(k.root.key); len(name) > MaxNameBytes {
		must(fmt.Errorf("the name of a new key may have at most %d bytes, and the one that begins %q has %d", MaxNameBytes, name[:32], len(name)))
	}
}
