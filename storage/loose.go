package storage

import (
	"errors"
	"math/rand/v2"

	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/members"
	"cairn/storage/node"
)

// This file is the part of tree.Records that has to do with loose leaves.

// looseFormat is the first format that has loose leaves.
const looseFormat = 2

// LoosenAtRandom has half of all edits loosen their leaves, as they otherwise do only in a store
// far beyond its memory. It is for tests.
func (s *Store) LoosenAtRandom(on bool) { s.settings.loosensAtRandom.Store(on) }

func (c *collection) MayLoosen() bool {
	tx := c.tx
	return tx.store.savesWrites() && !tx.large.shadowing && !c.draft && !c.absent && !tx.silent
}

// savesWrites reports whether the store is to use the records that make writes cheaper beyond memory.
func (s *Store) savesWrites() bool {
	return (s.checkpoints.beyondMemory.Load() || s.settings.loosensAtRandom.Load()) && s.Format() >= looseFormat
}

func (c *collection) IsCold(number uint64) bool {
	tx, key := c.tx, c.key
	if number != 0 {
		key = tx.pageKey(c.page(number))
	}
	hash := cache.Hash(key)
	if e := tx.overlay.find(hash, key); number != 0 && e != nil && e.written || c.isFresh(number) {
		return false
	}
	if tx.store.settings.loosensAtRandom.Load() {
		return rand.N(2) == 0
	}
	return tx.store.cache.IsCold(hash, key)
}

// isFresh reports whether the current step made the page or the collection. Only pages can be written ahead.
func (c *collection) isFresh(number uint64) bool { return c.tx.isFresh(c.page(number)) }

func (c *collection) MustPack() bool { return c.tx.large.shadowing }

func (c *collection) NewLoose() uint64 {
	k := c.asKey()
	k.id()
	if h := k.header(); h.Flags&format.FlagLoose == 0 {
		h.Flags |= format.FlagLoose
		k.setHeader(h)
	}
	c.tx.loose.hasNewLeaves = true
	return c.tx.newID()
}

func (c *collection) shelf(l node.Loose) format.Shelf {
	return format.Shelf{ID: format.RootID(c.value), Number: l.Shelf}
}

func (c *collection) WriteMember(l node.Loose, change members.Change, item []byte) {
	c.tx.writeMember(members.Edit{Shelf: c.shelf(l), Leaf: l.Page, Change: change, Item: item})
}

func (c *collection) DropLoose(l node.Loose) {
	c.tx.drop(l.Members(format.RootID(c.value)))
	c.tx.large.pageBytes += entryOverheadBytes + len(l.Low) + len(l.High)
}

func (c *collection) ReadLoose(l node.Loose) node.Node {
	return c.tx.readLoose(format.RootID(c.value), l)
}

// wholeReadOdds lets a leaf of which parts are often read get into a full cache.
const wholeReadOdds = 128

func (c *collection) ReadPart(l node.Loose, part members.Part) node.Node {
	tx, s, id := c.tx, c.tx.store, c.page(l.Page)
	// Only a whole leaf can be checked against its count, which damage calls for.
	if tx.snapshot != nil || s.tables.HasLosses() || tx.knownLeaf(id) != nil || !s.cache.HasEvicted() || rand.N(wholeReadOdds) == 0 {
		return tx.readAndKeep(id.ID, l, true)
	}
	tx.step()
	leaf := tx.merge(id.ID, l, part, nil)
	if (len(part.From) == 0 || l.IsKeyless()) && leaf.Count() != part.Count {
		fault.Must(s.tables.ExplainMissing(l.Members(id.ID)))
	}
	return leaf
}

func (c *collection) ReadMember(l node.Loose, name []byte) node.Node {
	tx, shelf := c.tx, c.shelf(l)
	tx.step()
	if m, edited := tx.loose.sorted().Get(shelf, name); edited {
		return tx.leafOf(m.Item, m.Exists)
	}
	leaf := tx.knownLeaf(c.page(l.Page))
	if leaf == nil {
		only, err := tx.fetchMember(shelf, name)
		if !errors.Is(err, loss.ErrLost) {
			fault.Must(err)
			return only
		}
		leaf = c.ReadLoose(l) // If the others make up its count, a member that is in doubt does not exist.
	}
	if index, found := leaf.Search(name, 0); found {
		return tx.leafOf(leaf.Item(index), true)
	}
	return node.Empty
}

// leafOf returns a leaf with one item, or with none.
func (tx *Tx) leafOf(item []byte, exists bool) node.Node {
	if !exists {
		return node.Empty
	}
	return node.BuildIn(tx.arena.Room, 0, 1, func(int) []byte { return item })
}

// fetchMember reads a member as it is committed.
func (tx *Tx) fetchMember(shelf format.Shelf, name []byte) (leaf node.Node, err error) {
	s := tx.store
	take := func(stored []byte, exists bool) {
		value, external := format.SplitMemberValue(stored)
		tx.loose.item = node.AppendItem(tx.loose.item[:0], name, value, external)
		leaf = tx.leafOf(tx.loose.item, exists)
	}
	tx.keyRoom = shelf.AppendKey(tx.keyRoom[:0], name)
	key, hash := tx.keyRoom, cache.Hash(tx.keyRoom)
	if tx.snapshot != nil {
		var r *cache.Record
		if r, err = tx.snapshot.reader.Get(key); err == nil {
			take(r.Value(), r.Exists())
		}
	} else if r := s.cache.Get(hash, key); r != nil {
		take(r.Value(), true)
	} else if m, dirty := s.cache.DirtyMember(shelf, name); dirty {
		leaf = tx.leafOf(m.Item, m.Exists)
	} else {
		err = s.tables.Lend(tx, key, 0, func(stored []byte, exists bool) {
			if exists && tx.access == Read && s.cache.Welcomes(hash, key) {
				s.cache.Fill(hash, cache.NewRecord(key, stored, true))
			}
			take(stored, exists)
		})
	}
	return leaf, err
}

// knownLeaf returns a loose leaf as it is committed, if that is in memory.
func (tx *Tx) knownLeaf(id format.PageID) node.Node {
	if tx.loose.lastID == id {
		return tx.loose.last
	}
	if tx.snapshot != nil {
		return nil
	}
	tx.keyRoom = cache.AppendLeafKey(tx.keyRoom[:0], id)
	if r := tx.store.cache.Get(cache.Hash(tx.keyRoom), tx.keyRoom); r != nil {
		return r.Value()
	}
	return nil
}

// readLoose puts a loose leaf of a collection together, as the transaction sees it.
func (tx *Tx) readLoose(collection uint64, l node.Loose) node.Node {
	return tx.readAndKeep(collection, l, false)
}

// readAndKeep is readLoose. The cache takes the leaf if it is welcome, or else by its usual rule.
func (tx *Tx) readAndKeep(collection uint64, l node.Loose, isWelcome bool) node.Node {
	tx.step()
	s, id := tx.store, format.PageID{ID: collection, Number: l.Page}
	leaf, edited := tx.knownLeaf(id), tx.loose.hasEdits(format.Shelf{ID: collection, Number: l.Shelf})
	if leaf != nil && !edited {
		return leaf
	}
	leaf = tx.merge(collection, l, members.Part{Count: l.Entries + 1}, leaf)
	if leaf.Count() != l.Entries {
		fault.Must(s.tables.ExplainMissing(l.Members(collection)))
	}
	if !edited {
		tx.loose.last, tx.loose.lastID = leaf, id
		tx.keyRoom = cache.AppendLeafKey(tx.keyRoom[:0], id)
		if hash := cache.Hash(tx.keyRoom); tx.snapshot == nil && !tx.loose.hasNewLeaves && (isWelcome || s.cache.Welcomes(hash, tx.keyRoom)) {
			s.cache.Fill(hash, cache.NewRecord(tx.keyRoom, leaf, true))
		}
	}
	return leaf
}

// merge reads a part of a loose leaf from all layers. Known is the whole leaf as it is committed, or nil.
func (tx *Tx) merge(collection uint64, l node.Loose, part members.Part, known node.Node) node.Node {
	merger := members.NewMerger(collection, l, part)
	defer merger.Release()
	merger.AddTable(tx.loose.sorted())
	switch s := tx.store; {
	case known != nil:
		merger.AddLeaf(known)
	case tx.snapshot != nil:
		fault.Must(tx.snapshot.reader.ScanMembers(merger))
	default:
		s.cache.MergeDirtyMembers(merger) // Before the tables, which a checkpoint reaches first.
		fault.Must(s.tables.ScanMembers(tx, merger))
	}
	return merger.Leaf(func(bytes int) []byte {
		tx.NeedRecord(bytes)
		return tx.arena.Room(bytes)
	})
}
