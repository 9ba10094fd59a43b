package storage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/members"
	"cairn/storage/node"
	"cairn/storage/tree"
)

var looseName = []byte("k")

// looseShape is a way to fill a tree with lossyKeys entries, and to reach one of them.
type looseShape struct {
	name  string
	tree  int
	add   func(t tree.Tree, n int, value []byte)
	reach func(c *tree.Cursor, t tree.Tree, n int)
}

func findLossyName(c *tree.Cursor, t tree.Tree, n int) { c.Find(t, lossyName(n)) }

var looseShapes = []looseShape{
	{"a filtered shelf", 0, func(t tree.Tree, n int, value []byte) { t.Put(lossyName(n), value) }, findLossyName},
	{"an unfiltered shelf", 0, func(t tree.Tree, n int, value []byte) { t.AddToIndex(lossyName(n), value) }, findLossyName},
	{"a list", 2, func(t tree.Tree, n int, value []byte) { t.InsertAt(n, value) }, (*tree.Cursor).FindRank},
}

// withLooseLeaves returns an open store in which nearly all entries of a tree are members. Entry lossyKeys/2 surely is.
func withLooseLeaves(t *testing.T, shape looseShape) *fixture {
	f := newFixture(t)
	f.LoosenAtRandom(true)
	for isLoose := false; !isLoose; {
		f.write(func(tx *Tx) { tx.Key(looseName).Create(typeMaps) })
		for n := range lossyKeys {
			f.write(func(tx *Tx) { shape.add(tx.Key(looseName).Tree(shape.tree), n, []byte(lossyText(n, 0))) })
		}
		f.read(func(tx *Tx) {
			for p := range tx.Key(looseName).parts {
				isLoose = isLoose || p.loose != nil && strings.Contains(string(p.content), lossyText(lossyKeys/2-10, 0)) &&
					strings.Contains(string(p.content), lossyText(lossyKeys/2+1, 0))
			}
		})
	}
	f.close()
	f.open()
	return f
}

// replaceEntries gives every entry version 1.
func (f *fixture) replaceEntries(shape looseShape) {
	for n := range lossyKeys {
		f.write(func(tx *Tx) {
			var c tree.Cursor
			shape.reach(&c, tx.Key(looseName).Tree(shape.tree), n)
			c.Set([]byte(lossyText(n, 1)))
		})
	}
	f.require(f.WaitDurable(f.end()))
}

// withLostMembers returns a stopped store. A bad block has version 1 of some members, and an older table has version 0.
func withLostMembers(t *testing.T, shape looseShape) *fixture {
	f := withLooseLeaves(t, shape)
	f.replaceEntries(shape)
	f.close()
	f.damageTablesAt(lossyText(lossyKeys/2, 1))
	return f
}

// failingEntries requires that no entry is wrong.
func (f *fixture) failingEntries(shape looseShape) (failing []int) {
	f.t.Helper()
	for n := range lossyKeys {
		err := f.tx.Run(Read, 0, nil, func() error {
			var c tree.Cursor
			if shape.reach(&c, f.tx.Key(looseName).Tree(shape.tree), n); string(c.Value()) != lossyText(n, 1) {
				return fmt.Errorf("entry %d is wrong", n)
			}
			return nil
		})
		if errors.Is(err, loss.ErrLost) {
			failing = append(failing, n)
		} else {
			f.require(err)
		}
	}
	return failing
}

func (f *fixture) lostItems() (items []string) {
	snapshot, err := f.Snapshot()
	f.require(err)
	f.require(errors.Join(snapshot.Lost(func(item loss.Item) error {
		items = append(items, fmt.Sprint(item.Kind, string(item.Name)))
		return nil
	}), snapshot.Close()))
	return items
}

func TestLostMembersFailUntilTheyAreForgotten(t *testing.T) {
	for _, shape := range looseShapes {
		t.Run(shape.name, func(t *testing.T) {
			f := withLostMembers(t, shape)
			f.open()
			f.require(f.Scrub(t.Context()))
			failing := f.failingEntries(shape)
			if !slices.Contains(failing, lossyKeys/2) || len(failing) > lossyKeys/2 {
				t.Errorf("entries %v fail", failing)
			}
			err := f.tx.Run(Read, 0, nil, func() error {
				for range f.tx.Key(looseName).Tree(shape.tree).Ascend(0) {
					continue
				}
				return nil
			})
			if lost := f.lostItems(); !errors.Is(err, loss.ErrLost) || !slices.Equal(lost, []string{fmt.Sprint(loss.Part, "k")}) {
				t.Errorf("a range gives %v, and %q is listed", err, lost)
			}
			f.require(f.Forget(t.Context()))
			if f.close(); f.check().Keys != 0 {
				t.Error("the key is still there")
			}
		})
	}
}

func TestBlindWritesOfLostMembersAreReplayed(t *testing.T) {
	shape := looseShapes[1]
	f := withLostMembers(t, shape)
	f.open()
	f.require(f.Scrub(t.Context()))
	for _, n := range f.failingEntries(shape) {
		rewrite := func() error {
			f.tx.Key(looseName).Tree(0).RemoveFromIndex(lossyName(n))
			f.tx.Key(looseName).Tree(0).AddToIndex(lossyName(n), []byte(lossyText(n, 1)))
			return nil
		}
		for errors.Is(f.tx.Run(Write, 0, nil, rewrite), loss.ErrLost) { // A removal now and then reads its leaf, to pack it.
			continue
		}
	}
	f.require(f.WaitDurable(f.end()))
	killed := cloneOf(t, f.fs)
	f.stop()
	killed.open()
	if failing, lost := killed.failingEntries(shape), killed.lostItems(); len(failing)+len(lost) > 0 {
		t.Errorf("entries %v fail, and %q is listed", failing, lost)
	}
	killed.require(killed.Forget(t.Context()))
	if killed.close(); killed.check().Keys != 1 {
		t.Error("the key is gone")
	}
}

// withLostRemovals returns a stopped store that has lost the removals of some members, and has two that no leaf holds.
func withLostRemovals(t *testing.T, first, removed int) *fixture {
	f := withLooseLeaves(t, looseShapes[0])
	f.write(func(tx *Tx) { // As if the order to drop a leaf were lost, and a root.
		for _, id := range []uint64{tx.Key(looseName).id(), tx.newID()} {
			tx.writeMember(members.Edit{Shelf: format.Shelf{ID: id, Number: 4}, Item: node.AppendItem(nil, []byte("stray"), nil, false)})
		}
	})
	f.require(f.Checkpoint())
	before := f.Stats().MemberWrites
	f.write(func(tx *Tx) { tx.Key(looseName).Tree(0).RemoveRange(first, removed) })
	wasPacked := f.Stats().MemberWrites == before // A removal does that now and then.
	if f.stop(); wasPacked {
		return withLostRemovals(t, first, removed)
	}
	onlyRemovals, _ := f.newest("tables/*.sst")
	f.removeAll(onlyRemovals)
	return f
}

func TestMembersWhoseRemovalIsLostDoNotComeBack(t *testing.T) {
	const first, removed = lossyKeys/2 - 4, 5
	f := withLostRemovals(t, first, removed)
	options := f.options()
	options.Upkeep = NoUpkeep
	var err error
	f.Store, err = Open(options)
	f.require(err)
	f.tx = f.NewTx()
	requireRemoved := func() {
		t.Helper()
		for n := first - 1; n <= first+removed; n++ {
			f.read(func(tx *Tx) {
				if tx.Key(looseName).Tree(0).Has(lossyName(n)) != (n < first || n == first+removed) {
					t.Errorf("entry %d is wrong", n)
				}
			})
		}
	}
	if requireRemoved(); !f.Damage().Lost || len(f.lostItems()) > 0 {
		t.Fatalf("the damage is %+v, and %q is listed", f.Damage(), f.lostItems())
	}

	snapshot, err := f.Snapshot()
	f.require(err)
	f.write(func(tx *Tx) { tx.Key(looseName).Tree(0).Put(lossyName(first), nil) }) // The settlement passes over this one.
	f.require(errors.Join((&settlement{Snapshot: snapshot, ctx: t.Context(), editor: f.NewTx()}).run(), snapshot.Close()))
	f.write(func(tx *Tx) { tx.Key(looseName).Tree(0).Delete(lossyName(first)) })
	f.require(f.endLosses(f.losses.Load()))
	f.crash()
	requireRemoved()
}

// versionsLeft returns the version of each entry that a repair finds, or -1 for none.
func versionsLeft(k *Remnant, tree int) []int {
	versions, n := slices.Repeat([]int{-1}, lossyKeys), 0
	for _, value := range k.Entries(tree) {
		for ; n < lossyKeys && !slices.Contains([]string{lossyText(n, 0), lossyText(n, 1)}, string(value)); n++ {
			continue
		}
		versions[n] = slices.Index([]string{lossyText(n, 0), lossyText(n, 1)}, string(value))
	}
	return versions
}

func (f *fixture) remnant(use func(*Remnant)) {
	f.t.Helper()
	keys := 0
	_, err := f.remains().Keys(0, func(k *Remnant) error {
		keys++
		use(k)
		return nil
	})
	if f.require(err); keys != 1 {
		f.t.Errorf("a repair finds %d keys", keys)
	}
}

func TestARepairCopiesLooseLeavesWithTheirEditsInTheLog(t *testing.T) {
	for _, shape := range looseShapes {
		t.Run(shape.name, func(t *testing.T) {
			f, repaired := withLooseLeaves(t, shape), newFixture(t)
			f.replaceEntries(shape)
			cloneOf(t, f.fs).remnant(func(k *Remnant) {
				if repaired.write(func(tx *Tx) { k.CopyTo(tx.Key(looseName)) }); !k.IsWhole || k.IsStale {
					t.Errorf("got %+v", k.Key)
				}
			})
			if failing := repaired.failingEntries(shape); len(failing) > 0 {
				t.Errorf("entries %v fail", failing)
			}
		})
	}
}

func TestARepairTellsOfMembersThatAreOutOfDate(t *testing.T) {
	for _, shape := range looseShapes {
		t.Run(shape.name, func(t *testing.T) {
			f := withLostMembers(t, shape)
			f.removeAll("log/*.log")
			f.remnant(func(k *Remnant) {
				if versions := versionsLeft(k, shape.tree); k.IsWhole || !k.IsStale || versions[lossyKeys/2] != 0 || versions[0] != 1 || slices.Contains(versions, -1) {
					t.Errorf("got %+v with the versions %v", k.Key, versions)
				}
			})
		})
	}
}

// A root that is out of date may have one leaf whose bounds hold all that came later.
func TestARepairTakesMoreMembersThanANodeCanCount(t *testing.T) {
	const extra = 1 << 16
	f := withLooseLeaves(t, looseShapes[0])
	var leaf node.Loose
	f.read(func(tx *Tx) {
		for p := range tx.Key(looseName).parts {
			if p.loose != nil && p.loose.Admits([]byte("k100+")) {
				leaf = node.Loose{Child: p.loose.Child, Shelf: p.loose.Shelf}
			}
		}
	})
	f.write(func(tx *Tx) {
		for n := range extra {
			tx.Key(looseName).collection().WriteMember(leaf, members.Added, node.AppendItem(nil, fmt.Appendf(nil, "k100+%05d", n), nil, false))
		}
	})
	f.stop()
	f.remnant(func(k *Remnant) {
		var names []string
		for name := range k.Entries(0) {
			names = append(names, string(name))
		}
		if len(names) != lossyKeys+extra || !slices.IsSorted(names) || k.IsWhole {
			t.Errorf("got %d entries of %+v", len(names), k.Key)
		}
	})
}

func TestCheckFindsMisplacedMembers(t *testing.T) {
	item := func(name string) []byte { return node.AppendItem(nil, []byte(name), nil, false) }
	// Each is given the leaf that holds entry lossyKeys/2.
	for want, damage := range map[string]func(*collection, node.Loose){
		"do not match the branch": func(c *collection, l node.Loose) { c.WriteMember(l, members.Added, item("k100+")) },
		"1 more members":          func(c *collection, l node.Loose) { l.Shelf = 4; c.WriteMember(l, members.Added, item("k100+")) },
		"loose leaves overlap":    func(c *collection, l node.Loose) { c.Splice(len(c.Bytes()), 0, node.Build(1, l.Item())) },
		"out of order": func(c *collection, l node.Loose) {
			l.Shelf, l.Low, l.High, l.Entries = 4, []byte("z"), nil, 2
			c.WriteMember(l, members.Added, item("z2"))
			c.WriteMember(l, members.Added, item("z4"))
			next := node.Child{Page: c.AddPage(node.Build(0, item("z3"))), Entries: 1}
			l.Page = c.NewLoose()
			c.Splice(len(c.Bytes()), 0, node.Build(1, l.Item(), next.AppendItem(nil, []byte("z3"))))
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := withLooseLeaves(t, looseShapes[0])
			f.write(func(tx *Tx) {
				k := tx.Key(looseName)
				leaves := slices.Collect(k.looseLeaves)
				damage(k.collection(), leaves[slices.IndexFunc(leaves, func(l node.Loose) bool {
					_, holds := tx.readLoose(k.id(), l).Search(lossyName(lossyKeys/2), 0)
					return holds
				})])
			})
			f.stop()
			if _, err := Check(f.options(), checkTestKey); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
