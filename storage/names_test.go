package storage

import (
	"bytes"
	"testing"
)

func TestAKeyWithAnOverlongNameKeepsWorking(t *testing.T) {
	f, name := newFixture(t), bytes.Repeat([]byte("n"), MaxNameBytes+1)
	f.write(func(tx *Tx) { // As it was written before there was a limit.
		k, h := tx.Key(name), rootHeader{kind: 1}
		k.account(rootHeader{}, h)
		tx.put(k.root, h.encode(new([maxRootHeaderBytes]byte)), []byte("old"))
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
