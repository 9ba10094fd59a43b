package storage

import (
	"cmp"
	"errors"

	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
)

// showLosses has Damage name the files of the current losses.
func (s *Store) showLosses() {
	var paths []string
	for _, l := range s.losses.Load() {
		paths = append(paths, s.dir.TablePath(l.File()))
	}
	s.damage.SetLost(paths)
}

func (s *Store) loadLosses() error {
	defer s.showLosses()
	return s.losses.Read(&s.dir)
}

// isLost reports whether loading a record would fail with ErrLost.
func (s *Store) isLost(key []byte) bool {
	if !s.losses.Load().Cover(key) || s.isInMemory(key) {
		return false
	}
	err := s.tables.Doubt(key)
	if !errors.Is(err, loss.ErrLost) {
		fault.Must(err)
	}
	return err != nil
}

// isInMemory leaves out a member's clean copy, since a containment does not rescue those.
func (s *Store) isInMemory(key []byte) bool {
	if key[0] == format.TagMember {
		_, dirty := s.cache.DirtyMember(format.SplitMemberKey(key))
		return dirty
	}
	return s.cache.Get(cache.Hash(key), key) != nil
}

func (s *Store) scrubLosses() error {
	s.containment.swapping.Lock()
	defer s.containment.swapping.Unlock()
	return s.mendLosses()
}

// mendLosses writes the list of losses again if it is damaged or missing. It needs containment.swapping.
func (s *Store) mendLosses() error {
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	return s.losses.Mend(&s.dir, s.NoteDamage)
}

// HasLosses is false if Lost has nothing to list.
func (s *Snapshot) HasLosses() bool { return len(s.reader.Losses()) > 0 }

// Lost visits what is lost, until visit fails. If pages or members are lost, it reads every root to find their keys.
func (s *Snapshot) Lost(visit func(loss.Item) error) error {
	all := s.reader.Losses()
	if len(all.Within(format.TagSpan(format.TagGlobal))) > 0 {
		if err := visit(loss.Item{Kind: loss.Globals}); err != nil {
			return err
		}
	}
	for db := range s.Databases() {
		roots := format.NamespaceSpan(format.TagRoot, s.catalog.Namespaces[db])
		for _, keys := range all.Within(roots) {
			err := visit(loss.RangeOf(db, keys, roots))
			if err == nil {
				err = s.doubtful(keys, func(key []byte) error {
					_, name := format.SplitRootKey(key)
					return visit(loss.Item{Kind: loss.Key, DB: db, Name: name})
				})
			}
			if err != nil {
				return err
			}
		}
		if err := s.partlyLost(db, func(name []byte, _ Key) error { return visit(loss.Item{Kind: loss.Part, DB: db, Name: name}) }); err != nil {
			return err
		}
	}
	return nil
}

// doubtful visits the keys of the records that other walks pass over.
func (s *Snapshot) doubtful(keys format.Span, visit func(key []byte) error) error {
	stored, err := s.reader.NarrowToDoubtful(keys)
	if err != nil {
		return err
	}
	var visitErr error
	_, err = stored.VisitUnder(nil, func(key, _ []byte) bool {
		visitErr = s.tx.store.role.snapshots.check()
		if visitErr == nil {
			visitErr = visit(key)
		}
		return visitErr == nil
	})
	return cmp.Or(visitErr, err)
}

func (s *Snapshot) partlyLost(db int, visit func(name []byte, key Key) error) error {
	if !s.spansLoss(format.TagSpan(format.TagPage), format.TagSpan(format.TagMember)) {
		return nil
	}
	return s.roots(db, func(name []byte, key Key) error {
		if s.lacksPages(key) {
			return visit(name, key)
		}
		return nil
	})
}

func (s *Snapshot) spansLoss(pages, members format.Span) bool {
	return len(s.reader.Losses().Within(pages))+len(s.reader.Losses().Within(members)) > 0
}

// lacksPages reads all of a key's pages and members if a loss spans any that it could have.
func (s *Snapshot) lacksPages(k Key) bool {
	if id := k.header().ID; !s.HasLosses() || id == 0 || !s.spansLoss(format.CollectionSpan(id), format.MemberSpan(id)) {
		return false
	}
	err := s.tx.guard(func() error {
		for range k.parts {
			fault.Must(s.tx.store.role.snapshots.check())
		}
		return nil
	})
	if !errors.Is(err, loss.ErrLost) {
		fault.Must(err)
	}
	return err != nil
}
