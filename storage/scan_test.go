package storage

import (
	"slices"
	"testing"

	"cairn/storage/format"
)

func TestAScanLocksTheStoreOnlyIfAWriteComesBetween(t *testing.T) {
	for _, disturbed := range []bool{false, true} {
		f := newFixture(t)
		f.pauseWorkers()
		f.write(func(tx *Tx) {
			tx.Key([]byte("a")).setText("v")
			tx.Key([]byte("b")).setText("v")
		})
		var names []string
		scanner := f.NewTx()
		f.require(scanner.Run(Read, 0, nil, func() error {
			names = nil
			scanner.Scan(nil, nil, scanner.KeysToScan(), func(name []byte, _ format.Type) {
				if names = append(names, string(name)); disturbed && scanner.Restarts() == 0 {
					f.write(func(tx *Tx) { tx.Key([]byte("a")).MoveTo(tx.Key([]byte("c")), "rename_from") })
				}
			})
			return nil
		}))
		want := []string{"a", "b"}
		if disturbed {
			want = []string{"b", "c"}
		}
		if locked := scanner.Restarts() > 0; locked != disturbed || !slices.Equal(names, want) {
			t.Errorf("disturbed: %v, locked: %v, and the scan gave %q", disturbed, locked, names)
		}
	}
}
