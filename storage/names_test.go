package storage

import (
	"bytes"
	"slices"
	"testing"

	"cairn/storage/format"
)

func TestAKeyWithAnOverlongNameKeepsWorking(t *testing.T) {
	f, name := newFixture(t), bytes.Repeat([]byte("n"), MaxNameBytes+1)
	f.write(func(tx *Tx) { // As it was written before there was a limit.
		k, h := tx.Key(name), format.RootHeader{Type: 1}
		k.account(format.RootHeader{}, h)
		tx.put(k.root, h.Encode(new([format.MaxRootHeaderBytes]byte)), []byte("old"))
	})
	f.close()
	f.open()
	f.write(func(tx *Tx) {
		k := tx.Key(name)
		if got := k.Bytes().Slice(0, k.Bytes().Len()); string(got) != "old" {
			t.Errorf("it holds %q", got)
		}
		k.SetBytes(1, []byte("new"), tx.Now()+1e6)
	})
	f.write(func(tx *Tx) {
		tx.Key(name).MoveTo(tx.Key([]byte("short")), "")
		if tx.Key(name).Exists() || !tx.Key([]byte("short")).Exists() {
			t.Error("it was not renamed")
		}
	})
}

func TestAWalkClaimsMemoryForLongNames(t *testing.T) {
	f := newFixture(t)
	claims := func() (claimed []int64) {
		for _, walk := range []func(*Tx){
			func(tx *Tx) { tx.Scan(nil, nil, 1, func([]byte, format.Type) {}) },
			func(tx *Tx) { tx.Keys(nil, func([]byte, format.Type) {}) },
			func(tx *Tx) { tx.RandomKey() },
		} {
			f.read(func(tx *Tx) {
				walk(tx)
				claimed = append(claimed, f.allowance.ClaimedBytes())
			})
		}
		return claimed
	}
	f.write(func(tx *Tx) { tx.Key([]byte("a short name")).setText("v") })
	if claimed := claims(); slices.Max(claimed) > 0 {
		t.Errorf("among short names, walks claim %d bytes", claimed)
	}
	f.write(func(tx *Tx) { tx.Key(bytes.Repeat([]byte("n"), MaxNameBytes)).setText("v") })
	written := claims()
	f.close()
	f.open()
	if stored := claims(); min(slices.Min(written), slices.Min(stored)) < MaxNameBytes {
		t.Errorf("walks claim %d bytes, and %d after a start", written, stored)
	}
}
