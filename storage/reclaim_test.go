package storage

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"cairn/storage/format"
)

func TestSpaceComesBackHoweverItWasFreed(t *testing.T) {
	const elements, elementBytes, keys, keyBytes = 16, 512 << 10, 2800, 2900
	random, name := rand.NewChaCha8([32]byte{}), []byte("k")
	noise := func(bytes int) []byte {
		value := make([]byte, bytes)
		_, _ = random.Read(value)
		return value
	}
	each := func(f *fixture, n int, write func(tx *Tx, item []byte)) {
		for i := range n {
			f.write(func(tx *Tx) { write(tx, fmt.Appendf(nil, "%05d", i)) })
		}
	}
	storeElements := func(f *fixture) {
		f.write(func(tx *Tx) {
			tx.Key(name).Create(typeMaps)
			tx.Key(name).Tree(0).Put([]byte("kept"), nil)
		})
		each(f, elements, func(tx *Tx, field []byte) { tx.Key(name).Tree(0).Put(field, noise(elementBytes)) })
	}
	for title, way := range map[string]struct{ store, free func(*fixture) }{
		"shorter strings": {
			func(f *fixture) {
				each(f, keys, func(tx *Tx, key []byte) { tx.Key(key).SetBytes(typeBytes, noise(keyBytes), 0) })
			},
			func(f *fixture) { each(f, keys, func(tx *Tx, key []byte) { tx.Key(key).setText("x") }) },
		},
		"deleted elements": {storeElements, func(f *fixture) {
			each(f, elements, func(tx *Tx, field []byte) { tx.Key(name).Tree(0).Delete(field) })
		}},
		"shorter elements": {storeElements, func(f *fixture) {
			each(f, elements, func(tx *Tx, field []byte) { tx.Key(name).Tree(0).Put(field, noise(1000)) })
		}},
		"a trimmed range": {storeElements, func(f *fixture) {
			f.write(func(tx *Tx) { tx.Key(name).Tree(0).RemoveRange(0, elements) })
		}},
	} {
		for _, restarted := range []bool{false, true} {
			t.Run(fmt.Sprint(title, "/restarted=", restarted), func(t *testing.T) {
				f, all := newFixture(t), format.Span{Start: []byte{format.TagCatalog}, End: []byte{format.TagCount}}
				f.Configure(Settings{MemoryBytes: 256 << 20})
				way.store(f)
				f.close()
				f.open()
				f.pauseWorkers()
				f.Configure(Settings{MemoryBytes: 256 << 20})
				before := f.tables.DiskBytes(all)
				way.free(f)
				if restarted {
					f.close()
					f.open()
					f.pauseWorkers()
				}
				for range 90 / int(reclaimInterval.Seconds()) {
					f.require(f.reclaimSpace())
				}
				if after := f.tables.DiskBytes(all); before < 8e6 || after > before/10 {
					t.Errorf("the tables went from %d to %d bytes", before, after)
				}
			})
		}
	}
}
