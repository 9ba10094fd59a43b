package storage

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/storage/datadir"
	"cairn/storage/format"
	"cairn/storage/node"
)

// remains are read from a folder that takes no writes.
func (f *fixture) remains() *Remains {
	options := f.options()
	options.FS = errorfs.Wrap(f.fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose && strings.Contains(op.Path, datadir.Folder) {
			return syscall.EROFS
		}
		return nil
	}))
	r, err := ReadRemains(f.t.Context(), options, "/work", func(text string) { f.t.Log(text) })
	f.require(err)
	f.t.Cleanup(func() { f.require(r.Close()) })
	return r
}

func TestTheLeavesOfALostBranchAreFound(t *testing.T) {
	t.Run("packed", func(t *testing.T) { findLeavesOfALostBranch(t, false) })
	t.Run("loose", func(t *testing.T) { findLeavesOfALostBranch(t, true) })
}

func findLeavesOfALostBranch(t *testing.T, loosens bool) {
	const entries = 3000
	entry := func(n int) []byte { return fmt.Appendf(nil, "%0200d", n) }
	f := newFixture(t)
	f.write(func(tx *Tx) {
		k := tx.Key([]byte("k"))
		k.Create(typeMaps)
		sorted := k.Tree(0).Appender()
		for n := range entries {
			sorted.Add(entry(n), nil)
		}
		sorted.Finish()
		for n := range entries {
			k.Tree(1).InsertAt(n, entry(n))
		}
	})
	f.LoosenAtRandom(loosens)
	for n := 0; n < entries && loosens; n += 5 {
		f.write(func(tx *Tx) { tx.Key([]byte("k")).Tree(0).Put(entry(n), nil) })
	}
	f.write(func(tx *Tx) {
		k := tx.Key([]byte("k"))
		top := node.Node(k.body())
		if top.Height() < 2 {
			t.Fatal("the tree has no branch in a page")
		}
		tx.deletePage(format.PageID{ID: k.header().ID, Number: top.Child(1).Page})
	})
	f.require(f.Close())
	f.Store = nil
	visited := false
	_, err := f.remains().Keys(0, func(k *Remnant) error {
		if visited = true; k.IsWhole || k.IsStale || !k.LacksPages || !k.AdoptLeaves() {
			return fmt.Errorf("got %+v", k)
		}
		for tree := range 2 {
			n := 0
			for key, value := range k.Entries(tree) {
				if slices.Equal(slices.Concat(key, value), entry(n)) {
					n++
				}
			}
			if n != entries {
				return fmt.Errorf("tree %d has %d entries in order", tree, n)
			}
		}
		return nil
	})
	if f.require(err); !visited {
		t.Error("the key is gone")
	}
}

func TestEditsAfterAGapAreNotApplied(t *testing.T) {
	f := newFixture(t)
	write := func(name string, edit func(Key)) {
		f.write(func(tx *Tx) { edit(tx.Key([]byte(name))) })
		f.require(f.WaitDurable(f.end()))
	}
	add := func(text string) func(Key) { return func(k Key) { k.Bytes().WriteAt(k.Bytes().Len(), []byte(text)) } }
	for _, name := range []string{"edited", "rewritten", "untouched", "deleted"} {
		write(name, func(k Key) { k.setText("before") })
	}
	write("edited", add(" in the gap"))
	write("edited", add(" after"))
	write("rewritten", func(k Key) { k.setText("new") })
	write("rewritten", add(" and edited"))
	write("deleted", func(k Key) { k.Delete() })
	killed := cloneOf(t, f.fs)
	segment, content := killed.newest("log/*.log")
	killed.replaceFile(segment, flipped(content, strings.Index(content, "in the gap")))

	var got []string
	_, err := killed.remains().Keys(0, func(k *Remnant) error {
		got = append(got, fmt.Sprintf("%s: %s, stale %v", k.Name, k.Body(), k.IsStale))
		return nil
	})
	if want := []string{"edited: before, stale true", "rewritten: new and edited, stale false", "untouched: before, stale true"}; !slices.Equal(got, want) {
		t.Errorf("got %q and %v", got, err)
	}
}
