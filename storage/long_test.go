package storage

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/format"
)

func numbered(i int) []byte { return fmt.Appendf(nil, "k%05d", i) }

func (f *fixture) step(body func()) {
	f.t.Helper()
	f.require(f.tx.Step(func() error { body(); return nil }))
}

func (f *fixture) setMany(keys int, value string) {
	f.write(func(tx *Tx) {
		for i := range keys {
			tx.Key(numbered(i)).setText(value)
		}
	})
}

func TestALongTransactionHoldsOnlyWhatItWrote(t *testing.T) {
	f := newFixture(t)
	f.setMany(1000, "v")
	f.write(func(tx *Tx) {
		for i := range 1000 {
			f.step(func() {
				tx.Key(numbered(i))
				if tx.Draft().setText("draft"); i%10 == 0 {
					tx.Key(numbered(1000 + i)).setText("new")
				}
			})
		}
		if held := len(tx.overlay.entries); held > 100+keptEntries {
			t.Errorf("it holds %d records", held)
		}
	})
	f.crash()
	f.read(func(tx *Tx) {
		if keys := tx.Count(0).Keys; keys != 1100 {
			t.Errorf("there are %d keys", keys)
		}
	})
}

func TestPendingBytesCountsCopies(t *testing.T) {
	const keys, size = 20, maxInlineBytes
	f := newFixture(t)
	f.setMany(keys, strings.Repeat("v", size))
	f.write(func(tx *Tx) {
		for i := range keys {
			f.step(func() { tx.Key(numbered(i)).SetDeadline(5_000_000) })
			f.step(func() { tx.Publish(Message{Channel: []byte("c"), Payload: make([]byte, size)}) })
		}
		if pending := tx.PendingBytes(); pending < 2*keys*size {
			t.Errorf("only %d bytes are pending", pending)
		}
	})
}

func TestALongTransactionKeepsFewCountsAndBindings(t *testing.T) {
	f := newFixture(t)
	f.write(func(tx *Tx) {
		for i := range 1000 {
			f.step(func() { tx.Key(numbered(i)).setText("v") })
			f.step(func() { tx.KeyIn(2, numbered(i)).setText("v") })
			f.step(func() { tx.Swap(0, 1); tx.Flush(2); tx.Flush(3) })
		}
		if e := tx.effects; len(e.counts)+len(e.bindings)+len(e.idleFlushes) > 50 {
			t.Errorf("it has %+v", e.mark())
		}
	})
	f.crash()
	for db, want := range []int64{500, 500, 0} {
		f.read(func(tx *Tx) {
			if keys := tx.Count(db).Keys; keys != want {
				t.Errorf("database %d has %d keys", db, keys)
			}
		})
	}
}

func TestAScanReadsOnlyNearbyWritesOfItsTransaction(t *testing.T) {
	f := newFixture(t)
	f.setMany(1000, "v")
	f.write(func(tx *Tx) {
		var got, want []string
		for i := range 1000 {
			if i%100 < 70 {
				f.step(func() { tx.Key(numbered(i)).Delete() })
				continue
			}
			want = append(want, string(numbered(i)), string(numbered(i))+"+")
			f.step(func() { tx.Key(append(numbered(i), '+')).setText("v") })
		}
		for from, more := []byte(nil), true; more; {
			from, more = tx.Scan(nil, from, 7, func(name []byte, _ format.Type) { got = append(got, string(name)) })
		}
		if !slices.Equal(got, want) {
			t.Errorf("the scan gave %q", got)
		}
		if allocations := testing.AllocsPerRun(1, func() { tx.Scan(nil, numbered(570), 5, func([]byte, format.Type) {}) }); allocations > 300 {
			t.Errorf("a short scan makes %v allocations", allocations)
		}
	})
}

func TestDeletingManyPagedKeysHoldsLittle(t *testing.T) {
	const keys = 40
	f := newFixture(t)
	for i := range keys {
		f.write(func(tx *Tx) {
			key := tx.Key(numbered(i))
			key.Create(typeBytes)
			key.Bytes().WriteAt(60*format.ChunkBytes, []byte("v"))
		})
	}
	f.write(func(tx *Tx) {
		for i := range keys {
			tx.Key(numbered(i)).Delete()
		}
		if held := len(tx.overlay.entries); held > 10*keys {
			t.Errorf("it holds %d records", held)
		}
	})
}

type readOnlyMount struct{ vfs.FS }

func (readOnlyMount) Lock(string) (io.Closer, error) { return nil, syscall.EROFS }

func (readOnlyMount) Create(string, vfs.DiskWriteCategory) (vfs.File, error) {
	return nil, syscall.EROFS
}

func (readOnlyMount) OpenReadWrite(string, vfs.DiskWriteCategory, ...vfs.OpenOption) (vfs.File, error) {
	return nil, syscall.EROFS
}

func TestCheckWorksOnAReadOnlyMount(t *testing.T) {
	f := newFixture(t)
	f.setMany(3, "v")
	f.close()
	options := f.options()
	options.FS = readOnlyMount{f.fs}
	if report, err := Check(options, checkTestKey); err != nil || report.Keys != 3 {
		t.Errorf("got %+v and %v", report, err)
	}
}
