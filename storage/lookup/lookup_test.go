package lookup

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ingest deletes the keys whose value is nil.
func ingest(t *testing.T, db *pebble.DB, options *pebble.Options, changes map[string][]byte) {
	ingestWith(t, db, options, func(w *sstable.Writer) {
		for _, key := range slices.Sorted(maps.Keys(changes)) {
			if changes[key] == nil {
				require(t, w.Delete([]byte(key)))
			} else {
				require(t, w.Set([]byte(key), changes[key]))
			}
		}
	})
}

func ingestWith(t *testing.T, db *pebble.DB, options *pebble.Options, fill func(*sstable.Writer)) {
	file, err := options.FS.Create("new.sst", vfs.WriteCategoryUnspecified)
	require(t, err)
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), options.MakeWriterOptions(0, db.TableFormat()))
	fill(w)
	require(t, w.Close())
	require(t, db.Ingest(context.Background(), []string{"new.sst"}))
}

// Compactions run meanwhile, and the reader is not told of them.
func TestReadsAgreeWithAMap(t *testing.T) {
	const keys = 5000
	for _, limits := range []Limits{{MemoryBytes: 8 << 20, OpenFiles: 100}, {MemoryBytes: 4 << 10, OpenFiles: 1}} {
		options := &pebble.Options{FS: vfs.NewMem(), DisableWAL: true, FormatMajorVersion: pebble.FormatValueSeparation, L0CompactionThreshold: 10}
		options.Levels[0] = pebble.LevelOptions{FilterPolicy: FilterPolicy{}, BlockSize: 512}
		options.TargetFileSizes[0] = 16 << 10
		options.EnsureDefaults()
		db, err := pebble.Open("db", options)
		require(t, err)
		reader, err := New(db, options, "db", limits)
		require(t, err)

		random, model := rand.New(rand.NewPCG(1, 2)), map[string][]byte{}
		name := func(n int) string { return fmt.Sprintf("key:%05d", n) }
		for round := range 40 {
			from, changes := random.IntN(keys), map[string][]byte{}
			for range 1 + random.IntN(1000) {
				key := name(from + random.IntN(keys-from))
				if changes[key] = bytes.Repeat([]byte{byte(round)}, random.IntN(100)); random.IntN(4) == 0 {
					changes[key] = nil
				}
			}
			maps.Copy(model, changes)
			ingest(t, db, options, changes)
			require(t, reader.Refresh())
			for range 1000 {
				key := name(random.IntN(keys + 10))
				var got []byte
				require(t, reader.Get(nil, []byte(key), 0, func(value []byte) { got = append([]byte{}, value...) }))
				if want := model[key]; !bytes.Equal(got, want) || (got == nil) != (want == nil) {
					t.Fatalf("in round %d, %s is %v, not %v", round, key, got, want)
				}
			}
			if held := reader.MemoryBytes(); held > limits.MemoryBytes {
				t.Fatalf("the reader holds %d bytes, over its limit of %d", held, limits.MemoryBytes)
			}
		}
		reader.Close()
		require(t, db.Close())
	}
}

func TestTheFilterHasItsKeysAndFewOthers(t *testing.T) {
	const keys = 50_000
	var policy FilterPolicy
	w := policy.NewWriter(pebble.TableFilter)
	for i := range keys {
		w.AddKey(fmt.Appendf(nil, "key:%d", i))
	}
	filter, others := w.Finish(nil), 0
	for i := range keys {
		if !policy.MayContain(pebble.TableFilter, filter, fmt.Appendf(nil, "key:%d", i)) {
			t.Fatalf("key %d is missing", i)
		}
		if policy.MayContain(pebble.TableFilter, filter, fmt.Appendf(nil, "key:%d", keys+i)) {
			others++
		}
	}
	if others > keys/100 {
		t.Errorf("it passes %d of %d other keys", others, keys)
	}
}
