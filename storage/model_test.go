package storage

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cairn/storage/format"
	"cairn/storage/tree"
)

// modelValue is what a key should hold.
type modelValue struct {
	kind     format.Type
	deadline int64
	bytes    []byte
	maps     [2]map[string]string
	list     []string
}

type model map[string]*modelValue

func (v *modelValue) clone() *modelValue {
	return &modelValue{v.kind, v.deadline, bytes.Clone(v.bytes), [2]map[string]string{maps.Clone(v.maps[0]), maps.Clone(v.maps[1])}, slices.Clone(v.list)}
}

func (m model) clone() model {
	copied := model{}
	for name, v := range m {
		copied[name] = v.clone()
	}
	return copied
}

// TestRandomTransactionsMatchAModel mixes every kind of write with failed steps,
// failed transactions, spills, loose leaves, reads of their parts and power cuts.
func TestRandomTransactionsMatchAModel(t *testing.T) {
	errUndone := errors.New("undone")
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f, m := newFixture(t), model{}
			w := randomWriter{t: t, rng: rand.New(rand.NewPCG(seed, 0)), prefix: strings.Repeat("p", int(seed%3)*520)}
			sometimesFailing := func(run func(func() error) error, body func()) {
				var before model
				if w.rng.IntN(8) == 0 {
					before = m.clone()
				}
				err := run(func() error {
					if body(); before != nil {
						return errUndone
					}
					return nil
				})
				if errors.Is(err, errUndone) {
					m = before
				} else if err != nil {
					t.Fatal(err)
				}
			}
			transaction := func(body func() error) error { return f.tx.Run(Write, 0, nil, body) }
			for i := range 700 {
				f.LoosenAtRandom(seed >= 3)
				if seed >= 3 && i%200 == 0 { // Until the next crash, no leaf stays cached, so runs read only parts.
					f.cache.SetLimit(0)
					f.cache.Shrink()
				}
				sometimesFailing(transaction, func() {
					if w.rng.IntN(2) == 0 {
						w.write(f.tx, m)
						return
					}
					for range 1 + w.rng.IntN(4) {
						sometimesFailing(f.tx.Step, func() { w.write(f.tx, m) })
					}
				})
				if i%100 == 99 {
					f.crash()
				}
				if i%25 == 24 {
					f.read(func(tx *Tx) { w.compare(tx, m) })
				}
			}
		})
	}
}

type randomWriter struct {
	t      *testing.T
	rng    *rand.Rand
	prefix string // A long one makes trees tall.
}

func (w randomWriter) value() string {
	sizes := [...]int{4, 4, 4, 40, 40, 200, 1000, 5000}
	return strings.Repeat(string(rune('a'+w.rng.IntN(26))), w.rng.IntN(sizes[w.rng.IntN(len(sizes))]))
}

func (w randomWriter) write(tx *Tx, m model) {
	name, otherName := fmt.Sprint("k", w.rng.IntN(4)), fmt.Sprint("k", w.rng.IntN(4))
	k, v := tx.Key([]byte(name)), m[name]
	switch choice := w.rng.IntN(100); {
	case v == nil && choice < 75:
		k.Create(typeMaps)
		m[name] = &modelValue{kind: typeMaps, maps: [2]map[string]string{{}, {}}}
	case v == nil || choice == 0:
		m[name] = &modelValue{kind: typeBytes, bytes: bytes.Repeat([]byte(w.value()), 20)}
		k.SetBytes(typeBytes, m[name].bytes, 0)
	case choice == 1 || v.kind == typeBytes && choice < 10:
		k.Delete()
		delete(m, name)
	case choice == 2 && name != otherName:
		k.MoveTo(tx.Key([]byte(otherName)), "moved")
		m[otherName] = v
		delete(m, name)
	case choice == 3:
		draft := tx.Draft()
		if k.CopyTo(draft); w.rng.IntN(2) == 0 {
			draft.MoveTo(tx.Key([]byte(otherName)), "")
			m[otherName] = v.clone()
		}
	case choice < 6 && v.kind == typeMaps:
		w.reload(k, v)
	case choice < 10:
		v.deadline = int64(w.rng.IntN(3)) * 5_000_000
		k.SetDeadline(v.deadline)
	case v.kind == typeBytes:
		offset, data := w.rng.IntN(len(v.bytes)+10_000), bytes.Repeat([]byte(w.value()), 1+w.rng.IntN(9))
		k.Bytes().WriteAt(offset, data)
		v.bytes = append(v.bytes, make([]byte, max(0, offset+len(data)-len(v.bytes)))...)
		copy(v.bytes[offset:], data)
	case choice < 40:
		w.writeList(k.Tree(2), v)
		w.compareRunsByRank(k.Tree(2), v.list, (*tree.Cursor).Value)
	case choice < 70:
		w.writeMap(k.Tree(0), v.maps[0])
		keys := slices.Sorted(maps.Keys(v.maps[0]))
		w.compareRunsByRank(k.Tree(0), keys, (*tree.Cursor).Key)
		w.compareRunsByKey(k.Tree(0), keys)
	default:
		w.writeMap(k.Table(1), v.maps[1])
	}
}

// reload writes a value anew, in bulk.
func (w randomWriter) reload(k Key, v *modelValue) {
	k.Create(typeMaps)
	v.deadline = 0
	list := k.Tree(2).Appender()
	for _, value := range v.list {
		list.Add(nil, []byte(value))
	}
	list.Finish()
	for i, tree := range []tree.Tree{k.Tree(0), k.Table(1)} {
		sorter, keys := k.tx.NewSorter(), slices.Sorted(maps.Keys(v.maps[i]))
		for _, at := range w.rng.Perm(len(keys)) {
			sorter.Add([]byte(keys[at]), []byte(v.maps[i][keys[at]]))
		}
		if !tree.Load(sorter) {
			w.t.Fatal("Load found a key twice")
		}
	}
}

func (w randomWriter) burst() int { return 1 + w.rng.IntN(1+w.rng.IntN(1+w.rng.IntN(800))) }

func (w randomWriter) writeMap(tree tree.Tree, want map[string]string) {
	choice := w.rng.IntN(10)
	if choice == 0 && len(want) > 0 {
		rank := w.rng.IntN(len(want)) * w.rng.IntN(2)
		n := 1 + w.rng.IntN(len(want)-rank)
		for i := range n {
			delete(want, string(tree.At(rank+i).Key))
		}
		tree.RemoveRange(rank, n)
		return
	}
	for range w.burst() {
		key, value := fmt.Sprint(w.prefix, w.rng.IntN(3000)), w.value()
		_, had := want[key]
		var found bool
		if choice < 4 {
			found = tree.Delete([]byte(key))
			delete(want, key)
		} else {
			found, want[key] = !tree.Put([]byte(key), []byte(value)), value
		}
		if found != had {
			w.t.Fatalf("key %q: found is %v", key, found)
		}
	}
}

func (w randomWriter) writeList(tree tree.Tree, v *modelValue) {
	choice := w.rng.IntN(5)
	if choice == 0 && len(v.list) > 0 {
		rank := w.rng.IntN(len(v.list)) * w.rng.IntN(2)
		n := max(1, (len(v.list)-rank)>>w.rng.IntN(4))
		tree.RemoveRange(rank, n)
		v.list = slices.Delete(v.list, rank, rank+n)
		return
	}
	for range w.burst() {
		rank, value := [...]int{0, 0, len(v.list), len(v.list), w.rng.IntN(len(v.list) + 1)}[choice], w.value()
		tree.InsertAt(rank, []byte(value))
		v.list = slices.Insert(v.list, rank, value)
	}
}

func (w randomWriter) compare(tx *Tx, m model) {
	for i := range 4 {
		name := fmt.Sprint("k", i)
		k, v := tx.Key([]byte(name)), m[name]
		if v == nil {
			v = &modelValue{}
		}
		switch {
		case k.Type() != v.kind || k.Deadline() != v.deadline:
			w.t.Fatalf("%s has type %d and deadline %d, want %d and %d", name, k.Type(), k.Deadline(), v.kind, v.deadline)
		case v.kind == typeBytes:
			if !bytes.Equal(k.Bytes().Slice(0, k.Bytes().Len()), v.bytes) {
				w.t.Fatalf("%s holds other bytes", name)
			}
		default:
			w.compareMap(k.Tree(0), v.maps[0])
			w.compareMap(k.Table(1), v.maps[1])
			var list []string
			var c tree.Cursor
			for c.SeekRank(k.Tree(2), max(0, k.Tree(2).Len()-1)); c.Valid(); c.Prev() {
				list = append(list, string(c.Value()))
			}
			if slices.Reverse(list); !slices.Equal(list, v.list) {
				w.t.Fatalf("%s holds another list", name)
			}
		}
	}
}

func (w randomWriter) compareMap(tree tree.Tree, want map[string]string) {
	for n := 0; n < 3000; n += 30 { // The same each time, so that the cache has members that are later written.
		key := fmt.Sprint(w.prefix, n)
		wanted, exists := want[key]
		if value, found := tree.Get([]byte(key)); found != exists || string(value) != wanted {
			w.t.Fatalf("key %q is wrong", key)
		}
	}
	rank := 0
	for entry := range tree.Ascend(0) {
		value, ok := want[string(entry.Key)]
		if at, found := tree.Rank(entry.Key); !ok || value != string(entry.Value()) || !found || at != rank {
			w.t.Fatalf("entry %d, %q, is wrong", rank, entry.Key)
		}
		rank++
	}
	if rank != len(want) || tree.Len() != rank {
		w.t.Fatalf("a map yields %d entries and counts %d, want %d", rank, tree.Len(), len(want))
	}
}

// runsCompared is how many runs of each kind are read after a write, within its transaction.
const runsCompared = 4

func (w randomWriter) run() int { return (1 + w.rng.IntN(1+w.rng.IntN(30))) * (1 - 2*w.rng.IntN(2)) }

func (w randomWriter) compareRunsByRank(t tree.Tree, all []string, read func(*tree.Cursor) []byte) {
	for range min(runsCompared, len(all)) {
		var c tree.Cursor
		rank, n := w.rng.IntN(len(all)), w.run()
		c.SeekRankRun(t, rank, n)
		w.compareRun(&c, all, rank, n, read)
	}
}

func (w randomWriter) compareRunsByKey(t tree.Tree, keys []string) {
	for range runsCompared {
		var c tree.Cursor
		key, n := fmt.Sprint(w.prefix, w.rng.IntN(3000)), w.run()
		rank, found := slices.BinarySearch(keys, key)
		if c.SeekRun(t, []byte(key), n) != found {
			w.t.Fatalf("a run from %q: found is %v", key, !found)
		}
		if n < 0 && !found {
			c.Prev()
			rank--
		}
		w.compareRun(&c, keys, rank, n, (*tree.Cursor).Key)
	}
}

// compareRun reads twice as far as the cursor was told, or to the tree's end.
func (w randomWriter) compareRun(c *tree.Cursor, all []string, rank, n int, read func(*tree.Cursor) []byte) {
	for range 2 * max(n, -n) {
		exists := rank >= 0 && rank < len(all)
		if c.Valid() != exists || exists && string(read(c)) != all[rank] {
			w.t.Fatalf("a run of %d is wrong at rank %d of %d", n, rank, len(all))
		}
		switch {
		case !exists:
			return
		case n < 0:
			c.Prev()
			rank--
		default:
			c.Next()
			rank++
		}
	}
}
