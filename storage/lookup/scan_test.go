package lookup

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
)

// The tables are tiny, so that scans cross blocks, partitions of an index, tables and runs. Compactions run meanwhile.
func TestScansAgreeWithAMap(t *testing.T) {
	const names, shelves = 1000, 4
	options := &pebble.Options{FS: vfs.NewMem(), DisableWAL: true, FormatMajorVersion: pebble.FormatValueSeparation, L0CompactionThreshold: 10}
	Require(options)
	for level := range options.Levels {
		options.Levels[level].BlockSize, options.Levels[level].IndexBlockSize, options.TargetFileSizes[level] = 256, 256, 8<<10
	}
	options.EnsureDefaults()
	db, err := pebble.Open("db", options)
	require(t, err)
	reader, err := New(db, options, "db", Limits{MemoryBytes: 8 << 20, OpenFiles: 100})
	require(t, err)
	defer func() {
		reader.Close()
		require(t, db.Close())
	}()

	random, model := rand.New(rand.NewPCG(1, 2)), map[string][]byte{}
	anyShelf := func() format.Shelf { // Half are unfiltered.
		n := format.ShelfNumber(random.IntN(shelves))
		return format.Shelf{ID: 1, Number: n<<format.ShelfFlagBits | n&format.ShelfUnfiltered}
	}
	name := func(n int) []byte { return fmt.Appendf(nil, "%04d", n) }
	nameOrNone := func() []byte { return name(random.IntN(names))[:4*min(1, random.IntN(3))] }
	for round := range 30 {
		changes := map[string][]byte{}
		for range 2 {
			shelf, from := anyShelf(), random.IntN(names)
			for range 1 + random.IntN(500) {
				key := string(shelf.AppendKey(nil, name(from+random.IntN(names-from))))
				if changes[key] = format.AppendMemberValue([]byte{}, []byte(strings.Repeat(fmt.Sprint(round), random.IntN(20))), false); random.IntN(3) == 0 {
					changes[key] = nil
				}
			}
		}
		maps.Copy(model, changes)
		maps.DeleteFunc(model, func(_ string, value []byte) bool { return value == nil })
		ingest(t, db, options, changes)
		if round%7 == 0 {
			ingestDropsAround(t, db, options, 1)
		}
		if round == 10 {
			require(t, db.Compact(context.Background(), []byte{format.TagMember}, []byte{format.TagCount}, false))
		}
		require(t, reader.Refresh())

		keys := slices.Sorted(maps.Keys(model))
		for range 60 {
			shelf := anyShelf()
			leaf := node.Loose{Shelf: shelf.Number, Low: nameOrNone(), High: nameOrNone()}
			part := members.Part{From: nameOrNone(), Count: 1 + random.IntN(1+random.IntN(names)), Backward: random.IntN(2) == 0}
			merger := members.NewMerger(shelf.ID, leaf, part)
			span, _ := merger.Keys()
			var want, got []string
			for _, key := range keys {
				if value, _ := format.SplitMemberValue(model[key]); span.Contains([]byte(key)) {
					want = append(want, key[format.ShelfKeyBytes:]+"="+string(value))
				}
			}
			if surplus := max(0, len(want)-part.Count); part.Backward {
				want = want[surplus:]
			} else {
				want = want[:len(want)-surplus]
			}
			require(t, reader.Scan(nil, merger))
			merged := merger.Leaf(func(bytes int) []byte { return make([]byte, 0, bytes) })
			merger.Release()
			for i := range merged.Count() {
				key, value, _ := node.SplitItem(merged.Item(i))
				got = append(got, string(key)+"="+string(value))
			}
			if !slices.Equal(got, want) {
				t.Fatalf("in round %d, part %+v of %+v has\n%.12q, not\n%.12q", round, part, leaf, got, want)
			}
		}
	}
	levels, err := db.SSTables(pebble.WithProperties())
	require(t, err)
	if !slices.ContainsFunc(slices.Concat(levels...), func(table pebble.SSTableInfo) bool { return table.Properties.IndexPartitions > 1 }) {
		t.Error("no table has an index of two levels")
	}
}

// ingestDropsAround adds a table without records, whose bounds include all members of a collection.
func ingestDropsAround(t *testing.T, db *pebble.DB, options *pebble.Options, collection uint64) {
	ingestWith(t, db, options, func(w *sstable.Writer) {
		for _, keys := range []format.Span{format.MemberSpan(collection - 1), format.MemberSpan(collection + 1)} {
			require(t, w.DeleteRange(keys.Start, keys.End))
		}
	})
}
