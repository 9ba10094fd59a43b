package topn

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"cairn/storage"
)

func TestSorterAgreesWithAStableSort(t *testing.T) {
	store, err := storage.Open(storage.Options{Dir: t.TempDir(), Settings: storage.Settings{MemoryBytes: 8 << 20}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	type record struct {
		number      uint64
		text, value []byte
	}
	rng, tx := rand.New(rand.NewPCG(1, 1)), store.NewTx()
	for _, c := range []struct{ size, keep, skip, direction int }{
		{50, 0, 0, 1}, {50, 1, 0, -1}, {500, 40, 7, 1}, {500, 500, 0, -1}, {60_000, 60_000, 3, 1}, {60_000, 40_000, 9, -1},
	} {
		records := make([]record, c.size)
		for i := range records {
			records[i] = record{number: rng.Uint64N(3) << 62, value: []byte(strconv.Itoa(i))}
			for range rng.IntN(5) {
				records[i].text = append(records[i].text, "\x00\x01\xff"[rng.IntN(3)])
			}
		}
		var got []record
		err := tx.Run(storage.Read, 0, nil, func() error {
			s := New(tx, c.keep, c.direction < 0)
			defer s.Release()
			for _, r := range records {
				s.Add(r.number, r.text, r.value)
			}
			s.Visit(c.skip, func(number uint64, value []byte) { got = append(got, record{number, nil, bytes.Clone(value)}) })
			if spilled := s.overflow != nil; spilled != (c.size > 500) {
				t.Errorf("%+v: spilled is %v", c, spilled)
			}
			return nil
		})
		slices.SortStableFunc(records, func(a, b record) int {
			return c.direction * cmp.Or(cmp.Compare(a.number, b.number), bytes.Compare(a.text, b.text))
		})
		same := func(a, b record) bool { return a.number == b.number && bytes.Equal(a.value, b.value) }
		if err != nil || !slices.EqualFunc(got, records[c.skip:c.keep], same) {
			t.Errorf("%+v: wrong order, or error %v", c, err)
		}
	}
}
