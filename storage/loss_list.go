package storage

import (
	"bytes"
	"cmp"
	"errors"

	"cairn/codec"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// LostKind is the way in which something is lost.
type LostKind int

const (
	// LostKey is a key of which only an older state can be read.
	LostKey LostKind = iota
	// LostPart is a key that lacks some of its elements or bytes.
	LostPart
	// LostRange is names, in the store's order, among which keys are missing that nothing names.
	LostRange
	// LostGlobals is among the globals, and so perhaps function libraries.
	LostGlobals
)

// Lost is something that damage has cost. The bytes are valid only during the call that receives it.
type Lost struct {
	Kind LostKind
	DB   int
	// Name is the key's, or where a range begins. Until is where it ends, or nil at the database's end.
	Name, Until []byte
	// Slot and UntilSlot go with the ends of a range, since a cluster orders keys by slot first.
	Slot, UntilSlot int
}

// HasLosses is false if Lost has nothing to list.
func (s *Snapshot) HasLosses() bool { return len(s.reader.losses) > 0 }

// Lost visits what is lost, until visit fails. If pages are lost, it reads every root to find their keys.
func (s *Snapshot) Lost(visit func(Lost) error) error {
	all := s.reader.losses
	if len(all.within(format.TagSpan(format.TagGlobal))) > 0 {
		if err := visit(Lost{Kind: LostGlobals}); err != nil {
			return err
		}
	}
	for db := range s.Databases() {
		roots := format.NamespaceSpan(format.TagRoot, s.catalog.Namespaces[db])
		for _, keys := range all.within(roots) {
			err := visit(lostRange(db, keys, roots))
			if err == nil {
				err = s.doubtful(keys, func(key []byte) error {
					_, name := format.SplitRootKey(key)
					return visit(Lost{Kind: LostKey, DB: db, Name: name})
				})
			}
			if err != nil {
				return err
			}
		}
		if err := s.partlyLost(db, func(name []byte, _ Key) error { return visit(Lost{Kind: LostPart, DB: db, Name: name}) }); err != nil {
			return err
		}
	}
	return nil
}

// lostRange names the keys next to a lost span. Either of them may be lost too.
func lostRange(db int, keys, roots format.Span) Lost {
	lost := Lost{Kind: LostRange, DB: db, Name: []byte{}, UntilSlot: codec.Slots - 1}
	edge := func(key []byte) (name []byte, slot int) {
		_, name = format.SplitRootKey(key)
		return bytes.TrimSuffix(name, []byte{0}), format.SlotOfRoot(key)
	}
	if !bytes.Equal(keys.Start, roots.Start) {
		lost.Name, lost.Slot = edge(keys.Start)
	}
	if !bytes.Equal(keys.End, roots.End) {
		lost.Until, lost.UntilSlot = edge(keys.End)
	}
	return lost
}

// doubtful visits the keys of the records that other walks pass over.
func (s *Snapshot) doubtful(keys format.Span, visit func(key []byte) error) error {
	stored, err := s.reader.narrow(keys)
	if err != nil {
		return err
	}
	stored.onlyDoubtful = true
	var visitErr error
	_, err = walkMerged(nil, stored, func(key, _ []byte) bool {
		visitErr = s.tx.store.role.snapshots.check()
		if visitErr == nil {
			visitErr = visit(key)
		}
		return visitErr == nil
	})
	return cmp.Or(visitErr, err)
}

func (s *Snapshot) partlyLost(db int, visit func(name []byte, key Key) error) error {
	if len(s.reader.losses.within(format.TagSpan(format.TagPage))) == 0 {
		return nil
	}
	return s.roots(db, func(name []byte, key Key) error {
		if s.lacksPages(key) {
			return visit(name, key)
		}
		return nil
	})
}

// lacksPages reads all of a key's pages if a loss spans any that it could have.
func (s *Snapshot) lacksPages(k Key) bool {
	if id := k.header().ID; !s.HasLosses() || id == 0 || len(s.reader.losses.within(format.CollectionSpan(id))) == 0 {
		return false
	}
	err := s.tx.guard(func() error {
		for range k.pages() {
			fault.Must(s.tx.store.role.snapshots.check())
		}
		return nil
	})
	if !errors.Is(err, ErrLost) {
		fault.Must(err)
	}
	return err != nil
}
