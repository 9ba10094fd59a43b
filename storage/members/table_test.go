package members

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cairn/storage/format"
	"cairn/storage/node"
)

// layered is a stack of tables, the newest first, and what each member that exists should be, by its key.
type layered struct {
	random *rand.Rand
	tables []*Table
	model  map[string]string
}

func (l *layered) shelf() format.Shelf {
	return format.Shelf{ID: 1 + l.random.Uint64N(2), Number: format.ShelfNumber(1+l.random.IntN(2)) << format.ShelfFlagBits}
}

// name may be empty, shorter than a lead, or alike in all of that.
func (l *layered) name() []byte {
	n := l.random.IntN(400)
	if n < 4 {
		return make([]byte, n)
	}
	return fmt.Append(nil, []string{"", "same lead"}[n%2], n)
}

// edit writes to the newest table, and returns the member's key.
func (l *layered) edit(removalPercent int) string {
	e, name := Edit{Shelf: l.shelf()}, l.name()
	key, value := string(e.AppendKey(nil, name)), strings.Repeat(fmt.Sprint(l.random.IntN(10)), l.random.IntN(200))
	if _, exists := l.model[key]; exists {
		e.Change = Replaced
	}
	if l.model[key] = value; e.Change == Replaced && l.random.IntN(100) < removalPercent {
		e.Change, value = Removed, ""
		delete(l.model, key)
	}
	e.Item = node.AppendItem(nil, name, []byte(value), false)
	l.tables[0].Apply(&e)
	return key
}

func TestATableHoldsItsDifferenceFromTheOlderLayers(t *testing.T) {
	l := layered{random: rand.New(rand.NewPCG(1, 2)), model: map[string]string{}}
	for _, removalPercent := range []int{100, 10, 100, 50} {
		table, older, edited := new(Table), maps.Clone(l.model), map[string]bool{}
		l.tables = []*Table{table}
		for range 5000 {
			edited[l.edit(removalPercent)] = true
		}
		var want, got []string
		for _, key := range slices.Sorted(maps.Keys(edited)) {
			value, exists := l.model[key]
			_, shadows := older[key]
			m, found := table.Get(format.SplitMemberKey([]byte(key)))
			if found != (exists || shadows) || m.Exists != exists || m.Shadows != shadows {
				t.Fatalf("%q is %+v, but exists is %v and shadows %v", key, m, exists, shadows)
			}
			if found {
				want = append(want, fmt.Sprint(key, value, exists))
			}
		}
		for key, stored := range table.Records {
			value, _ := format.SplitMemberValue(stored)
			got = append(got, fmt.Sprint(string(key), string(value), stored != nil))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the table's %d records differ from the model's %d", len(got), len(want))
		}
	}
}

func TestATableIsEmptyOnceAllThatCameHaveGone(t *testing.T) {
	var table Table
	random := rand.New(rand.NewPCG(3, 4))
	for _, change := range []Change{Added, Removed, Added, Removed} {
		for _, n := range random.Perm(5 * runPlaces) {
			table.Apply(&Edit{Change: change, Item: node.AppendItem(nil, fmt.Append(nil, n), nil, false)})
		}
		if table.IsEmpty() != (change == Removed) {
			t.Fatalf("after change %d, IsEmpty is %v", change, table.IsEmpty())
		}
	}
}

func TestMergedPartsAgreeWithAMap(t *testing.T) {
	l := layered{random: rand.New(rand.NewPCG(5, 6)), model: map[string]string{}}
	for range 6 {
		l.tables = slices.Insert(l.tables, 0, new(Table))
		for range l.random.IntN(3000) {
			l.edit(60)
		}
		keys := slices.Sorted(maps.Keys(l.model))
		for range 200 {
			shelf := l.shelf()
			leaf := node.Loose{Shelf: shelf.Number, Low: l.name(), High: l.name()}
			part := Part{From: l.name(), Count: 1 + l.random.IntN(100), Backward: l.random.IntN(2) == 0}
			for _, bound := range []*[]byte{&leaf.Low, &leaf.High, &part.From} {
				if l.random.IntN(2) == 0 {
					*bound = nil
				}
			}
			if got, want := l.merge(shelf.ID, leaf, part), l.expect(keys, shelf, leaf, part); !slices.Equal(got, want) {
				t.Fatalf("part %+v of %+v has\n%.20q, not\n%.20q", part, leaf, got, want)
			}
		}
	}
}

func (l *layered) merge(collection uint64, leaf node.Loose, part Part) (items []string) {
	merger := NewMerger(collection, leaf, part)
	defer merger.Release()
	for _, table := range l.tables {
		merger.AddTable(table)
	}
	merged := merger.Leaf(func(bytes int) []byte { return make([]byte, 0, bytes) })
	for i := range merged.Count() {
		name, value, _ := node.SplitItem(merged.Item(i))
		items = append(items, string(name)+"="+string(value))
	}
	return items
}

func (l *layered) expect(keys []string, shelf format.Shelf, leaf node.Loose, part Part) (items []string) {
	for _, key := range keys {
		on, name := format.SplitMemberKey([]byte(key))
		order := slices.Compare(name, part.From)
		if on == shelf && leaf.Admits(name) && (len(part.From) == 0 || order == 0 || order < 0 == part.Backward) {
			items = append(items, string(name)+"="+l.model[key])
		}
	}
	if part.Backward {
		return items[max(0, len(items)-part.Count):]
	}
	return items[:min(len(items), part.Count)]
}
