package tree

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cairn/storage/arena"
	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
)

// memory is Records without a store. It is its own root.
type memory struct {
	held
	pages     map[uint64]*held
	shelves   map[format.ShelfNumber]map[string][]byte
	loosens   func() bool
	last      uint64
	hasValues bool
	renumbers bool // Every edit moves the pages on its path.
	scratch   [1 << 10]byte
}

type held struct{ content []byte }

func (h *held) Bytes() []byte                 { return h.content }
func (h *held) Overwrite(at int, data []byte) { h.Splice(at, len(data), data) }

func (h *held) Splice(at, remove int, insert []byte) {
	h.content = slices.Concat(h.content[:at], insert, h.content[at+remove:])
}

func (h *held) SpliceNode(at, index, remove int, item []byte) {
	h.content = node.Splice(bytes.Clone(h.content), at, index, remove, item)
}

func (m *memory) Root() Holder                            { return m }
func (m *memory) ReadPage(number uint64) []byte           { return m.pages[number].content }
func (m *memory) BeginEdit(int) bool                      { return m.renumbers }
func (m *memory) EndEdit()                                {}
func (m *memory) OpenPage(number uint64, _ []byte) Holder { return m.pages[number] }
func (m *memory) ReplacePage(number uint64, content []byte) {
	m.pages[number].content = bytes.Clone(content)
}
func (m *memory) DeletePage(number uint64) { delete(m.pages, number) }
func (m *memory) HasValuePages() bool      { return m.hasValues }
func (m *memory) Scratch(int) []byte       { return m.scratch[:0] }
func (m *memory) NeedRecord(int)           {}

func (m *memory) Renumber(number uint64, _ []byte) uint64 {
	defer m.DeletePage(number)
	return m.AddPage(m.ReadPage(number))
}

func (m *memory) AddPage(content []byte) uint64 {
	m.last++
	m.pages[m.last] = &held{bytes.Clone(content)}
	return m.last
}

func (m *memory) AddValuePage(size int) (uint64, []byte) {
	m.hasValues = true
	number := m.AddPage(make([]byte, size))
	return number, m.ReadPage(number)
}

func (m *memory) MayLoosen() bool    { return true }
func (m *memory) IsCold(uint64) bool { return m.loosens() }
func (m *memory) MustPack() bool     { return false }

func (m *memory) NewLoose() uint64 {
	m.last++
	return m.last
}

// names are those of a leaf's members, in order.
func (m *memory) names(l node.Loose) (names []string) {
	keys := l.Members(1)
	for name := range m.shelves[l.Shelf] {
		if keys.Contains(format.Shelf{ID: 1, Number: l.Shelf}.AppendKey(nil, []byte(name))) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (m *memory) ReadLoose(l node.Loose) node.Node {
	var leaf node.Builder
	for _, name := range m.names(l) {
		leaf.Add(m.shelves[l.Shelf][name])
	}
	return leaf.Node(0)
}

func (m *memory) ReadPart(l node.Loose, part members.Part) node.Node {
	var table members.Table
	for _, item := range m.shelves[l.Shelf] {
		table.Apply(&members.Edit{Shelf: format.Shelf{ID: 1, Number: l.Shelf}, Item: item})
	}
	merger := members.NewMerger(1, l, part)
	defer merger.Release()
	merger.AddTable(&table)
	return merger.Leaf(new(arena.Arena).Room)
}

func (m *memory) ReadMember(l node.Loose, name []byte) node.Node {
	if item := m.shelves[l.Shelf][string(name)]; item != nil {
		return node.Build(0, item)
	}
	return node.Empty
}

func (m *memory) WriteMember(l node.Loose, change members.Change, item []byte) {
	name, _, _ := node.SplitItem(item)
	if m.shelves[l.Shelf] == nil {
		m.shelves[l.Shelf] = map[string][]byte{}
	}
	shelf := m.shelves[l.Shelf]
	if _, exists := shelf[string(name)]; exists == (change == members.Added) {
		panic(fmt.Sprintf("change %d of %q, which exists: %v", change, name, exists))
	}
	if shelf[string(name)] = bytes.Clone(item); change == members.Removed {
		delete(shelf, string(name))
	}
}

func (m *memory) DropLoose(l node.Loose) {
	for _, name := range m.names(l) {
		delete(m.shelves[l.Shelf], name)
	}
}

// eachKindOfRecords runs a test on pages that stay or move, and on leaves that are never, seldom or always loosened.
// The test must leave its tree empty.
func eachKindOfRecords(t *testing.T, test func(*testing.T, *memory, *rand.Rand)) {
	for kind := range 6 {
		t.Run(fmt.Sprint(kind), func(t *testing.T) {
			rng, odds := rand.New(rand.NewPCG(uint64(kind), 1)), [...]int{0, 5, 100}[kind/2]
			records := &memory{pages: map[uint64]*held{}, shelves: map[format.ShelfNumber]map[string][]byte{}, renumbers: kind%2 == 1}
			records.loosens = func() bool { return rng.IntN(100) < odds }
			test(t, records, rng)
			if len(records.pages) > 0 || len(records.shelves) == 0 != (odds == 0) {
				t.Errorf("an empty tree keeps %d pages, and has used %d shelves", len(records.pages), len(records.shelves))
			}
			for number, shelf := range records.shelves {
				if len(shelf) > 0 {
					t.Errorf("an empty tree keeps %d members on shelf %d", len(shelf), number)
				}
			}
		})
	}
}

func randomValue(rng *rand.Rand) string {
	return strings.Repeat(string(rune('a'+rng.IntN(26))), rng.IntN(4)*node.MaxValueBytes/2)
}

func TestATreeAgreesWithAMapAndFreesItsRecords(t *testing.T) {
	eachKindOfRecords(t, func(t *testing.T, records *memory, rng *rand.Rand) {
		tree, want := Sorted(records, 1), map[string]string{}
		for i := range 12_000 {
			// The keys drift, so that leaves empty and their neighbours get their keys.
			key := fmt.Sprintf("%0*d", 40, 3000-i%6000/2+rng.IntN(1+i%6000/2))
			old, had := want[key]
			switch choice := rng.IntN(300); {
			case choice == 0:
				keys := slices.Sorted(maps.Keys(want))
				from := rng.IntN(len(keys) + 1)
				run := keys[from:min(len(keys), from+rng.IntN(150))]
				tree.RemoveRange(from, len(run))
				for _, key := range run {
					delete(want, key)
				}
			case choice < 50 && had && len(old) <= node.MaxValueBytes:
				delete(want, key)
				tree.RemoveFromIndex([]byte(key))
			case choice < 100:
				if delete(want, key); tree.Delete([]byte(key)) != had {
					t.Fatalf("deleting %s does not report %v", key, had)
				}
			case choice < 150 && !had:
				want[key] = randomValue(rng)
				tree.AddToIndex([]byte(key), []byte(want[key]))
			case choice < 200 && !had:
				want[key] = randomValue(rng)
				tree.Add([]byte(key), []byte(want[key]))
			default:
				if want[key] = randomValue(rng); tree.Put([]byte(key), []byte(want[key])) == had {
					t.Fatalf("putting %s does not report %v", key, !had)
				}
			}
		}
		if err := tree.Check(true); err != nil || tree.Len() != len(want) {
			t.Fatalf("it has %d entries, want %d: %v", tree.Len(), len(want), err)
		}
		var nearby Cursor
		nearby.Find(tree, nil)
		for rank, key := range slices.Sorted(maps.Keys(want)) {
			if e := tree.At(rank); string(e.Key) != key || string(e.Value()) != want[key] {
				t.Fatalf("the entry at rank %d is not that of %s", rank, key)
			}
			if !nearby.SeekNearby([]byte(key)) || string(nearby.Value()) != want[key] || nearby.SeekNearby([]byte(key+"!")) {
				t.Fatalf("seeking near %s goes wrong", key)
			}
		}
		keys := slices.Sorted(maps.Keys(want))
		checkRuns(t, rng, keys, func(c *Cursor) []byte { return c.Key() }, func(c *Cursor, rank, n int) {
			switch key := []byte(keys[rank]); {
			case rng.IntN(2) == 0:
				c.SeekRankRun(tree, rank, n)
			case n < 0 && rng.IntN(2) == 0:
				c.SeekRun(tree, append(key, '!'), n)
				c.Prev()
			case !c.SeekRun(tree, key, n):
				t.Fatalf("a run does not find %s", key)
			}
		})
		tree.RemoveRange(0, len(want))
	})
}

// Which leaves are loose depends on the cache, so clients must not be able to tell.
func TestATableKeepsTheOrderOfArrivalUntilItFirstOutgrowsItsRoot(t *testing.T) {
	eachKindOfRecords(t, func(t *testing.T, records *memory, rng *rand.Rand) {
		table, want, outgrown := Table(records, 0), []string(nil), false
		for i := range 3000 {
			key := fmt.Sprintf("%020d", rng.Uint64())
			if shrinks := i%600 >= 300; shrinks == (rng.IntN(10) > 0) && len(want) > 3 {
				at := rng.IntN(len(want))
				table.Delete([]byte(want[at]))
				want = slices.Delete(want, at, at+1)
			} else {
				table.Add([]byte(key), nil)
				want = append(want, key)
			}
			if outgrown = outgrown || !table.Small(); outgrown {
				slices.Sort(want)
			}
			var got []string
			for e := range table.Ascend(0) {
				got = append(got, string(e.Key))
			}
			if !slices.Equal(got, want) {
				t.Fatalf("after %d edits it has %q, want %q", i+1, got, want)
			}
		}
		table.RemoveRange(0, len(want))
	})
}

func TestAListAgreesWithASliceAndFreesItsRecords(t *testing.T) {
	eachKindOfRecords(t, func(t *testing.T, records *memory, rng *rand.Rand) {
		list, want := Sorted(records, 0), []string(nil)
		for range 12_000 {
			pick := func(places int) int { return [...]int{0, places - 1, rng.IntN(places)}[rng.IntN(21)/10] }
			var c Cursor
			switch value, choice := randomValue(rng), rng.IntN(300); {
			case choice < 170 || len(want) == 0:
				rank := pick(len(want) + 1)
				list.InsertAt(rank, []byte(value))
				want = slices.Insert(want, rank, value)
			case choice == 170:
				n := rng.IntN(min(60, len(want)))
				rank := pick(len(want) - n + 1)
				list.RemoveRange(rank, n)
				want = slices.Delete(want, rank, rank+n)
			default:
				rank := pick(len(want))
				if c.FindRank(list, rank); string(c.Value()) != want[rank] {
					t.Fatalf("element %d of %d is wrong", rank, len(want))
				}
				if want[rank] = value; choice < 210 {
					c.Set([]byte(value))
				} else {
					c.Remove()
					want = slices.Delete(want, rank, rank+1)
				}
			}
		}
		var got []string
		for e := range list.Ascend(0) {
			got = append(got, string(e.Value()))
		}
		if err := list.Check(false); err != nil || !slices.Equal(got, want) {
			t.Fatalf("it has %d elements, want %d others: %v", len(got), len(want), err)
		}
		checkRuns(t, rng, want, (*Cursor).Value, func(c *Cursor, rank, n int) { c.SeekRankRun(list, rank, n) })
		list.RemoveRange(0, len(want))
	})
}

// checkRuns reads runs in both directions, and goes on beyond the length that it announced.
func checkRuns(t *testing.T, rng *rand.Rand, want []string, read func(*Cursor) []byte, seek func(c *Cursor, rank, n int)) {
	for range 500 {
		var c Cursor
		rank, step := rng.IntN(len(want)), 1-2*rng.IntN(2)
		seek(&c, rank, step*(1+rng.IntN(30)))
		for range 60 {
			if valid := c.Valid(); valid != (uint(rank) < uint(len(want))) || valid && string(read(&c)) != want[rank] {
				t.Fatalf("a run with step %d is wrong at rank %d of %d", step, rank, len(want))
			} else if !valid {
				break
			}
			if rank += step; step > 0 {
				c.Next()
			} else {
				c.Prev()
			}
		}
	}
}
