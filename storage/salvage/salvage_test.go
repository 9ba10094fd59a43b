package salvage

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/lookup"
)

const records = 400

func keyOf(n int) []byte { return fmt.Appendf(nil, "key%05d", n) }

func valueOf(n int) []byte {
	value := make([]byte, 50+n%7*100)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(value[:len(value)/(1+n%2)])
	return value
}

// sample has an index of two levels, a filter and a range deletion.
func sample(t testing.TB) []byte {
	var file objstorage.MemObj
	w := sstable.NewWriter(&file, sstable.WriterOptions{
		TableFormat: sstable.TableFormatPebblev7, FilterPolicy: lookup.FilterPolicy{}, IndexBlockSize: 128, KeySchema: &schema,
	})
	err := w.DeleteRange([]byte("x"), []byte("y"))
	for n := range records {
		err = cmp.Or(err, w.Set(keyOf(n), valueOf(n)))
	}
	if err = cmp.Or(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Data()
}

// salvaged requires that each record is either read right or lies in a gap.
func salvaged(t testing.TB, content []byte) (table *Table, read int, gaps []Gap, checked error) {
	t.Helper()
	files := vfs.NewMem()
	file, err := files.Create("t", vfs.WriteCategoryUnspecified)
	if err == nil {
		_, err = file.Write(bytes.Clone(content))
	}
	if err == nil {
		table, err = Open(files, "t")
	}
	found := map[string][]byte{}
	if err == nil {
		gaps, err = table.Records(nil, func(key sstable.InternalKey, value []byte) bool {
			found[string(key.UserKey)] = bytes.Clone(value)
			return true
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	for n := range records {
		value, accounted := found[string(keyOf(n))]
		if accounted && !bytes.Equal(value, valueOf(n)) {
			t.Fatalf("record %d is wrong", n)
		}
		for _, gap := range gaps {
			accounted = accounted || bytes.Compare(gap.After, keyOf(n)) < 0 && (gap.Before == nil || bytes.Compare(keyOf(n), gap.Before) < 0)
		}
		if !accounted {
			t.Fatalf("record %d is gone unnoticed", n)
		}
	}
	return table, len(found), gaps, Check(files, "t", bytes.NewReader(content))
}

func TestASoundTablePassesAndIsReadWhole(t *testing.T) {
	table, read, gaps, err := salvaged(t, sample(t))
	if err != nil || read != records || gaps != nil || table.Filter == nil || len(table.RangeDeletions) != 1 || string(table.RangeDeletions[0].End) != "y" {
		t.Fatalf("check: %v; %d records, gaps %q, range deletions %v", err, read, gaps, table.RangeDeletions)
	}
}

func TestOneFlippedBitIsFoundAndLosesNothing(t *testing.T) {
	content, random := sample(t), rand.New(rand.NewPCG(1, 1))
	for range 150 {
		bit := 8*len(content) - 1 - random.IntN(8*[]int{64, 3000, len(content)}[random.IntN(3)])
		damaged := bytes.Clone(content)
		damaged[bit/8] ^= 1 << (bit % 8)
		table, read, gaps, err := salvaged(t, damaged)
		if err == nil || read != records || gaps != nil || !table.HasAllRangeDeletions || len(table.RangeDeletions) != 1 {
			t.Fatalf("bit %d of %d: check: %v; %d records, gaps %q, range deletions %v", bit, 8*len(content), err, read, gaps, table.RangeDeletions)
		}
	}
}

func TestAZeroedPageLosesOnlyItsBlocks(t *testing.T) {
	content := sample(t)
	for at := 0; at < len(content); at += 4096 {
		damaged := bytes.Clone(content)
		clear(damaged[at:min(at+4096, len(damaged))])
		if _, read, _, err := salvaged(t, damaged); err == nil || read < records-60 {
			t.Errorf("the page at %d: check: %v; %d records", at, err, read)
		}
	}
}

func TestACutLosesOnlyWhatFollowsIt(t *testing.T) {
	content := sample(t)
	for at := 0; at < len(content); at += 2777 {
		if _, read, _, err := salvaged(t, content[:at]); err == nil || read < records*at/len(content)-30 {
			t.Errorf("a cut at %d: check: %v; %d records", at, err, read)
		}
	}
}

func FuzzOverwrittenTable(f *testing.F) {
	content := sample(f)
	f.Add(uint32(100), []byte("noise"))
	f.Add(uint32(len(content)-60), []byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Add(uint32(len(content)-60), bytes.Repeat([]byte{0xff}, 20)) // The footer's first number overflows.
	f.Fuzz(func(t *testing.T, at uint32, noise []byte) {
		damaged := bytes.Clone(content)
		copy(damaged[int(at)%len(damaged):], noise)
		if _, read, _, err := salvaged(t, damaged); err == nil && read != records {
			t.Fatalf("the check passes a table of which %d records can be read", read)
		}
	})
}
