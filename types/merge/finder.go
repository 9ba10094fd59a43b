package merge

import "cairn/storage/tree"

// Finder looks keys up in a tree that does not change. If they come in order, most need no descent.
type Finder struct {
	tree   tree.Tree
	cursor *tree.Cursor // Once a tree of several nodes has been searched.
}

// FindersIn returns a Finder for each tree.
func FindersIn(trees []tree.Tree) []Finder {
	finders := make([]Finder, len(trees))
	for i, table := range trees {
		finders[i].tree = table
	}
	return finders
}

// Get returns the value under a key.
func (f *Finder) Get(key []byte) (value []byte, found bool) {
	switch {
	case f.cursor != nil:
		found = f.cursor.SeekNearby(key)
	case f.tree.Small():
		return f.tree.Get(key)
	default:
		f.cursor = new(tree.Cursor)
		found = f.cursor.Find(f.tree, key)
	}
	if found {
		value = f.cursor.Value()
	}
	if f.cursor.HeldBytes() > placeBytes { // There may be many finders.
		f.cursor = nil
	}
	return value, found
}

// AnyHas reports whether a key is in any of the trees.
func AnyHas(finders []Finder, key []byte) bool {
	for i := range finders {
		if _, found := finders[i].Get(key); found {
			return true
		}
	}
	return false
}

// AllHave reports whether a key is in all of the trees.
func AllHave(finders []Finder, key []byte) bool {
	for i := range finders {
		if _, found := finders[i].Get(key); !found {
			return false
		}
	}
	return true
}
