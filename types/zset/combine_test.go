package zset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cairn/storage"
	"cairn/types/ranks"
	"cairn/types/set"
)

// TestCombinationsAgainstMaps mixes sets and sorted sets of one node and of several levels.
func TestCombinationsAgainstMaps(t *testing.T) {
	rng, tx := rand.New(rand.NewPCG(1, 1)), openStore(t).NewTx()
	for round := range 60 {
		err := tx.Run(storage.Write, 0, nil, func() error {
			var inputs []Input
			union, counts, first := map[string]float64{}, map[string]int{}, map[string]float64{}
			for i := range 1 + rng.IntN(4) {
				input, model := randomInput(t, tx, rng, fmt.Append(nil, round, i))
				for member, score := range model {
					union[member] += score
					counts[member]++
				}
				if inputs = append(inputs, input); i == 0 {
					first = model
				}
			}
			shared := maps.Clone(union)
			maps.DeleteFunc(shared, func(member string, _ float64) bool { return counts[member] < len(inputs) })
			maps.DeleteFunc(first, func(member string, _ float64) bool { return counts[member] > 1 })
			requireStored(t, tx, Difference(inputs, AggregateSum), first)
			requireStored(t, tx, Union(inputs, AggregateSum), union)
			requireStored(t, tx, Intersection(inputs, AggregateSum), shared)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func randomInput(t *testing.T, tx *storage.Tx, rng *rand.Rand, name []byte) (Input, map[string]float64) {
	model, plain := map[string]float64{}, rng.IntN(2) == 0
	for range []int{0, 5, 60, 3000}[rng.IntN(4)] {
		n := rng.IntN(1 << (3 + rng.IntN(10)))
		member, score := fmt.Sprintf("%040d", n)[:min(n, 1)*40], float64(rng.IntN(100))
		if plain {
			set.Of(tx.Key(name)).Add([]byte(member))
			score = 1
		} else {
			put(SortedSet{tx.Key(name)}, []byte(member), score)
		}
		model[member] = score
	}
	input, err := OpenInput(tx, name)
	if err != nil {
		t.Fatal(err)
	}
	return input, model
}

func requireStored(t *testing.T, tx *storage.Tx, c Combination, want map[string]float64) {
	t.Helper()
	result := SortedSet{tx.Key([]byte("result"))}
	size, got := c.StoreAt(result.Key), map[string]float64{}
	for member, score := range result.Entries(result.All(), ranks.Front) {
		got[string(member)] = score
	}
	if size != len(want) || !maps.Equal(got, want) {
		t.Fatalf("stored %d members, want %d: %.200q", size, len(want), slices.Sorted(maps.Keys(got)))
	}
	if size > 0 {
		if err := check(result.Key); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAUnionOfLongMembersIsSortedOnDisk(t *testing.T) {
	rng, tx := rand.New(rand.NewPCG(1, 1)), openStore(t).NewTx()
	// The first members are short or long, so that the merge outgrows its memory at its start or on its way.
	for _, first := range []string{"", strings.Repeat("a", 300<<10)} {
		err := tx.Run(storage.Write, 0, nil, func() error {
			var inputs []Input
			union := map[string]float64{}
			for i := range 12 {
				name := fmt.Append(nil, len(first), "-", i)
				for _, member := range []string{first, strings.Repeat(string(rune('b'+rng.IntN(8))), 300<<10), fmt.Sprint("z", i%5)} {
					put(SortedSet{tx.Key(name)}, []byte(member), float64(i))
					union[member] += float64(i)
				}
				input, err := OpenInput(tx, name)
				if inputs = append(inputs, input); err != nil {
					return err
				}
			}
			requireStored(t, tx, Union(inputs, AggregateSum), union)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
