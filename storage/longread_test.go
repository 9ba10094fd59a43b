package storage

import (
	"testing"

	"cairn/storage/format"
)

// The reader goes on until the writer has finished, which it can only if the reader yields.
func TestALongReadLetsWritersPass(t *testing.T) {
	name := []byte("k")
	for title, write := range map[string]func(*Tx){
		"its key":   func(tx *Tx) { tx.Key(name).Tree(0).RemoveRange(0, 5) },
		"the store": func(tx *Tx) { tx.LockStore(); tx.Key(name).Tree(0).RemoveRange(0, 5) },
	} {
		t.Run(title, func(t *testing.T) {
			f := newFixture(t)
			f.write(func(tx *Tx) { fill(tx.Key(name)) })
			runs, wrote := 0, make(chan error, 1)
			f.require(f.tx.RunYielding(0, [][]byte{name}, func() error {
				if runs++; runs == 1 {
					writer := f.NewTx()
					go func() { wrote <- writer.Run(Write, 0, [][]byte{name}, func() error { write(writer); return nil }) }()
				}
				for last := false; !last; {
					last = len(wrote) > 0
					tree, entries, keys := f.tx.Key(name).Tree(0), 0, 0
					for range tree.Ascend(0) {
						entries++
					}
					if runs > 1 {
						f.tx.Keys(nil, func([]byte, format.Type) { keys++ })
					}
					if entries != tree.Len() || entries != 20_000 && entries != 19_995 || keys != runs-1 {
						t.Errorf("run %d saw %d of %d entries, and %d keys", runs, entries, tree.Len(), keys)
					}
				}
				return <-wrote
			}))
			f.read(func(tx *Tx) {
				if left := tx.Key(name).Tree(0).Len(); left != 19_995 {
					t.Errorf("%d entries are left", left)
				}
			})
		})
	}
}
