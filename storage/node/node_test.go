package node

import (
	"slices"
	"testing"
)

func FuzzIsLeaf(f *testing.F) {
	f.Add([]byte(Build(0, AppendItem(nil, []byte("key"), []byte("value"), false), AppendItem(nil, nil, make([]byte, 8), true))))
	f.Fuzz(func(t *testing.T, page []byte) {
		n := Node(page)
		if !IsLeaf(n) {
			return
		}
		for i := range n.Count() {
			n.Page(i)
			if key, _, _ := SplitItem(n.Item(i)); !slices.Equal(key, n.Key(i)) {
				t.Errorf("item %d has two keys", i)
			}
		}
	})
}
