package cache

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheCacheEvictsOnlyCleanRecordsAndKeepsItsLimit(t *testing.T) {
	const limit = 1 << 20
	c := New()
	c.SetLimit(limit)
	key := func(i int) []byte { return fmt.Append(nil, "key", i) }
	for i := range 100_000 {
		r := NewRecord(key(i), key(i), true)
		if i%100 == 0 {
			r.generation = 1
		}
		c.Fill(Hash(key(i)), r)
	}
	found := 0
	for i := range 100_000 {
		r := c.Get(Hash(key(i)), key(i))
		if r == nil && i%100 == 0 || r != nil && !bytes.Equal(r.Value(), key(i)) {
			t.Fatalf("record %d is lost or wrong", i)
		}
		if r != nil {
			found++
		}
	}
	if records, size := c.Size(); records != found || size > limit || size < limit*9/10 {
		t.Errorf("the cache counts %d records of %d bytes, and has %d", records, size, found)
	}
}

func TestRecordsSortByKey(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var records []*Record
	for i := range 5000 {
		key := make([]byte, rng.IntN(4)*rng.IntN(120), 400) // Zeros, which is also the padding.
		for range rng.IntN(12) {
			key = append(key, byte(rng.IntN(2)*i))
		}
		records = append(records, NewRecord(key, nil, true))
	}
	Sort(records)
	if !slices.IsSortedFunc(records, func(a, b *Record) int { return bytes.Compare(a.Key(), b.Key()) }) {
		t.Error("not sorted")
	}
}
