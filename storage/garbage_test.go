package storage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"cairn/storage/format"
)

// fill makes key a collection of about 4 MB that does not compress.
func fill(key Key) {
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 200)
	key.Create(typeMaps)
	for i := range 20_000 {
		_, _ = random.Read(value)
		key.Tree(0).Put(fmt.Appendf(nil, "%08d", i), value)
	}
}

func TestSpaceComesBack(t *testing.T) {
	name := []byte("k")
	for title, remove := range map[string]func(*Tx){
		"delete":    func(tx *Tx) { tx.Key(name).Delete() },
		"overwrite": func(tx *Tx) { tx.Key(name).setText("v") },
		"flush":     func(tx *Tx) { tx.Flush(0) },
		"empty":     func(tx *Tx) { tx.Key(name).Tree(0).RemoveRange(0, 20_000) },
	} {
		t.Run(title, func(t *testing.T) {
			f := newFixture(t)
			f.write(func(tx *Tx) { fill(tx.Key(name)) })
			f.require(f.Checkpoint())
			all := format.Span{Start: []byte{format.TagCatalog}, End: []byte{format.TagCount}}
			before := f.tables.DiskBytes(all)
			f.write(remove)
			f.pauseWorkers()
			f.require(errors.Join(f.collectGarbage(), f.reclaimSpace(), f.reclaimSpace()))
			if after := f.tables.DiskBytes(all); before < 4e6 || after > before/10 {
				t.Errorf("the tables went from %d to %d bytes", before, after)
			}
		})
	}
}

// pauseWorkers lets a test do the background work itself.
func (f *fixture) pauseWorkers() {
	f.stopWorkers()
	f.workers.Reset()
	f.workers.Repeat("checkpoint", f.checkpoints.due, retryInterval, f.checkpointIfDue)
}

func TestALargeWriteHoldsLittleAndLeavesNothingIfItFails(t *testing.T) {
	f := newFixture(t)
	failed := errors.New("failed")
	err := f.tx.Run(Write, 0, nil, func() error {
		if fill(f.tx.Key([]byte("k"))); f.tx.PendingBytes() > 200<<10 {
			t.Errorf("the transaction holds %d bytes", f.tx.PendingBytes())
		}
		return failed
	})
	if !errors.Is(err, failed) {
		t.Fatal(err)
	}
	f.pauseWorkers()
	f.require(f.collectGarbage())
	f.require(f.walkView(format.TagSpan(format.TagPage), nil, func(key, _ []byte) bool {
		t.Errorf("page %v is left", format.SplitPageKey(key))
		return false
	}))
}
