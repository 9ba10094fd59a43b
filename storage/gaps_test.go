package storage

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"cairn/storage/format"
)

func (tx *Tx) scanAll() (names []string) {
	for from, more := []byte(nil), true; more; {
		from, more = tx.Scan(nil, from, 3, func(name []byte, _ format.Type) { names = append(names, string(name)) })
	}
	return names
}

func TestScansJumpDeletedKeysAndMissNoNewOne(t *testing.T) {
	const keys = 20_000
	for _, checkpointed := range []bool{false, true} {
		f := newFixture(t)
		f.Configure(Settings{MemoryBytes: 256 << 20})
		f.pauseWorkers()
		f.setMany(keys, "v")
		f.require(f.Checkpoint())
		live := map[string]bool{}
		f.write(func(tx *Tx) {
			for i := range keys {
				if i%(keys/2) == 5 {
					live[string(numbered(i))] = true
				} else {
					tx.Key(numbered(i)).Delete()
				}
			}
		})
		if checkpointed {
			f.require(f.Checkpoint())
		}
		for range 5 {
			f.read(func(tx *Tx) { tx.scanAll() })
		}
		if allocations := testing.AllocsPerRun(1, func() { f.read(func(tx *Tx) { tx.scanAll() }) }); allocations > keys/10 {
			t.Errorf("a scan of two keys makes %v allocations", allocations)
		}
		compare := func(tx *Tx) {
			if got, want := tx.scanAll(), slices.Sorted(maps.Keys(live)); !slices.Equal(got, want) {
				t.Fatalf("the scan gave %q, want %q", got, want)
			}
		}
		random := rand.New(rand.NewPCG(1, 2))
		for range 30 {
			f.write(func(tx *Tx) {
				tx.LockStore()
				name := numbered(random.IntN(8) * keys / 8)
				if key := tx.Key(name); key.Delete() {
					delete(live, string(name))
				} else {
					key.setText("v")
					live[string(name)] = true
				}
				compare(tx)
			})
			f.read(compare)
		}
	}
}
