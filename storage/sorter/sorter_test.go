package sorter

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/disk"
)

func TestASorterOrdersLongEntriesThatDifferLate(t *testing.T) {
	type pair struct{ key, value []byte }
	rng := rand.New(rand.NewPCG(1, 1))
	lengths := []int{0, 1, runHeadBytes - 1, runHeadBytes, runHeadBytes + 1, runHeadBytes + runBufferBytes, 2 * runBufferBytes}
	text := func() []byte {
		b := make([]byte, lengths[rng.IntN(len(lengths))])
		if len(b) > 0 {
			b[len(b)-1] = byte(rng.IntN(3))
		}
		return b
	}
	sorter, want := New(smallHost{t}), make([]pair, 100)
	for i := range want {
		want[i] = pair{text(), append(text(), byte(i))}
		sorter.Add(want[i].key, want[i].value)
	}
	slices.SortStableFunc(want, func(a, b pair) int { return bytes.Compare(a.key, b.key) })
	for key, value := range sorter.All() {
		if !bytes.Equal(key, want[0].key) || !bytes.Equal(value, want[0].value) {
			t.Fatalf("the entry %d from the end is wrong", len(want))
		}
		want = want[1:]
	}
	if len(want) > 0 || len(sorter.Runs) <= minMergedRuns*minMergedRuns {
		t.Errorf("%d entries are missing, from %d runs", len(want), len(sorter.Runs))
	}
}

// smallHost has so little memory that a sorter writes many runs.
type smallHost struct{ t *testing.T }

func (smallHost) SortBytes() int { return 32 << 10 }

func (smallHost) NeedBuffer(int) {}

func (h smallHost) NewFile() File {
	file, err := disk.CreateTemporary(vfs.NewMem(), "sort")
	if err != nil {
		h.t.Fatal(err)
	}
	return file
}
