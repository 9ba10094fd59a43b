package storage

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/members"
	"cairn/storage/node"
)

// settle ends a store's losses, once release has seen to it that no key depends on them.
//
// What it puts right is wrong in this copy alone, so none of it enters the log. The losses
// stay recorded until a checkpoint holds it all, and after a crash it is simply done again.
func (s *Store) settle(ctx context.Context, release func(*Snapshot) error) error {
	s.containment.settling.Lock()
	defer s.containment.settling.Unlock()
	return s.OutlastDamage(ctx, func() error {
		snapshot, err := s.Snapshot()
		if err != nil {
			return err
		}
		all := snapshot.reader.Losses()
		if len(all) == 0 {
			return snapshot.Close()
		}
		if err = release(snapshot); err == nil {
			err = (&settlement{Snapshot: snapshot, ctx: ctx, editor: s.NewTx()}).run()
		}
		if err = cmp.Or(err, snapshot.Close()); err != nil {
			return err
		}
		return s.endLosses(all)
	})
}

func (s *Store) endLosses(settled loss.List) error {
	s.containment.swapping.Lock()
	defer s.containment.swapping.Unlock()
	if !slices.Equal(settled, s.losses.Load()) {
		return errContaining
	}
	if err := s.Checkpoint(); err != nil {
		return err
	}
	if err := s.losses.End(&s.dir); err != nil {
		return err
	}
	s.showLosses()
	s.log.Warn("no key depends on the damaged tables any more, so their losses are settled")
	return s.NewTx().editUnlogged(func(tx *Tx) { // Its lock outwaits those who still go by the marks.
		for _, l := range settled {
			tx.drop(l.Marks())
		}
	})
}

// editUnlogged changes this copy of the store alone, with all else locked out.
func (tx *Tx) editUnlogged(edit func(*Tx)) error {
	return tx.Run(Write, 0, nil, func() error {
		tx.LockStore()
		edit(tx)
		s := tx.store
		s.mu.Lock()
		defer s.mu.Unlock()
		s.install(tx, s.catalog.Time, s.catalog.Position)
		s.dirty.Unlogged = true
		tx.ops = tx.ops[:0]
		tx.loose.reset()
		tx.effects.reset()
		return nil
	})
}

// settlement finds what to put right on a snapshot, and edits the live store in batches.
type settlement struct {
	*Snapshot
	ctx    context.Context
	editor *Tx
	edits  []func(*Tx)
}

func (m *settlement) run() error {
	for _, step := range []func() error{m.deleteDoubtful, m.recount, m.mendHints, m.dropUnbound, m.dropOrphans, m.dropStrayMembers} {
		if err := step(); err != nil {
			return err
		}
	}
	return m.flush()
}

func (m *settlement) edit(edit func(*Tx)) error {
	m.edits = append(m.edits, edit)
	if len(m.edits) < collectBatch {
		return nil
	}
	return m.flush()
}

func (m *settlement) flush() error {
	defer func() { m.edits = nil }()
	return cmp.Or(m.ctx.Err(), m.editor.editUnlogged(func(tx *Tx) {
		for _, edit := range m.edits {
			edit(tx)
		}
	}))
}

// walk is Snapshot.walk, but can be called off.
func (m *settlement) walk(keys format.Span, visit func(key, value []byte) error) error {
	return m.Snapshot.walk(keys, func(key, value []byte) error { return cmp.Or(m.ctx.Err(), visit(key, value)) })
}

// deleteDoubtful deletes the older versions that would otherwise come back.
func (m *settlement) deleteDoubtful() error {
	for _, keys := range m.reader.Losses().Within(format.Span{Start: []byte{format.TagGarbage}, End: []byte{format.TagCount}}) {
		err := m.doubtful(keys, func(key []byte) error {
			key = bytes.Clone(key)
			return m.edit(func(tx *Tx) {
				switch {
				case !tx.store.isLost(key):
				case key[0] == format.TagMember:
					shelf, name := format.SplitMemberKey(key)
					tx.writeMember(members.Edit{Shelf: shelf, Change: members.Removed, Item: node.AppendItem(nil, name, nil, false)})
				default:
					tx.delete(tx.overlay.open(key))
				}
			})
		})
		if err != nil {
			return err
		}
	}
	return m.flush()
}

// recount corrects the counts by what they were off at the snapshot, which later writes do not change.
func (m *settlement) recount() error {
	for _, namespace := range m.catalog.Namespaces {
		counted, countedSlots, slots := m.catalog.Counts(namespace), m.catalog.Slots(namespace), new(catalog.SlotCounts)
		var expiring int64
		err := m.walk(format.NamespaceSpan(format.TagRoot, namespace), func(key, root []byte) error {
			slots[format.SlotOfRoot(key)]++
			expiring += format.DecodeRootHeader(root).Counts().Expiring
			return nil
		})
		if err != nil {
			return err
		}
		changes := []catalog.CountChange{{Tally: catalog.Tally{Namespace: namespace, Slot: 0}, Counts: format.Counts{Expiring: expiring - counted.Expiring}}}
		for slot, keys := range slots {
			if countedSlots != nil {
				keys -= countedSlots[slot]
			} else if slot == 0 {
				keys -= counted.Keys
			}
			if keys != 0 {
				changes = append(changes, catalog.CountChange{Tally: catalog.Tally{Namespace: namespace, Slot: slot}, Counts: format.Counts{Keys: keys}})
			}
		}
		m.edits = append(m.edits, func(tx *Tx) { tx.effects.counts = append(tx.effects.counts, changes...) })
	}
	return nil
}

// mendHints files the keys whose hints are lost, and removes the hints whose roots were.
func (m *settlement) mendHints() error {
	s, all := m.tx.store, m.reader.Losses()
	for _, namespace := range m.catalog.Namespaces {
		mend := func(at int64, name []byte) error {
			root, hint := s.appendRootKey(nil, namespace, name), format.AppendHintKey(nil, namespace, at, name)
			if at == 0 || !all.Cover(root) && !all.Cover(hint) {
				return nil
			}
			return m.edit(func(tx *Tx) {
				if !slices.Contains(s.catalog.Namespaces, namespace) { // It has been flushed since.
					return
				}
				var value []byte
				if !s.isLost(root) {
					value, _ = tx.read(root)
				}
				tx.write(tx.overlay.open(hint), nil, value != nil && format.DecodeRootHeader(value).Filed == at)
			})
		}
		err := m.walk(format.NamespaceSpan(format.TagRoot, namespace), func(key, root []byte) error {
			_, name := format.SplitRootKey(key)
			return mend(format.DecodeRootHeader(root).Filed, name)
		})
		err = cmp.Or(err, m.walk(format.NamespaceSpan(format.TagHint, namespace), func(key, _ []byte) error {
			_, at, name := format.SplitHintKey(key)
			return mend(at, name)
		}))
		if err != nil {
			return err
		}
	}
	return nil
}

// firstKey returns nil if there is no record within keys.
func (m *settlement) firstKey(keys format.Span) (first []byte, err error) {
	if keys.IsEmpty() {
		return nil, nil
	}
	err = m.scan(keys, func(key, _ []byte) bool {
		first = bytes.Clone(key)
		return false
	})
	return first, cmp.Or(err, m.ctx.Err(), m.tx.store.role.snapshots.check())
}

// dropUnbound drops the namespaces that were flushed, since the order to do so may be lost.
func (m *settlement) dropUnbound() error {
	for _, tag := range []byte{format.TagHint, format.TagRoot} {
		for rest := format.TagSpan(tag); ; {
			key, err := m.firstKey(rest)
			if err != nil {
				return err
			} else if key == nil {
				break
			}
			in := format.Decoder(key[1:])
			namespace := in.Uint()
			keys := format.NamespaceSpan(tag, namespace)
			rest.Start = keys.End
			if !slices.Contains(m.catalog.Namespaces, namespace) {
				m.edits = append(m.edits, func(tx *Tx) { tx.drop(keys) })
			}
		}
	}
	return nil
}

// dropOrphans drops the pages that no root leads to. It takes as many ids at a time as a sort has memory for.
func (m *settlement) dropOrphans() error {
	for rest := format.TagSpan(format.TagPage); !rest.IsEmpty(); {
		var ids []uint64
		for len(ids) < m.tx.store.limits().sortBytes/8 {
			key, err := m.firstKey(rest)
			if err != nil {
				return err
			} else if key == nil {
				rest.Start = rest.End
				break
			}
			ids = append(ids, format.SplitPageKey(key).ID)
			rest.Start = format.CollectionSpan(format.SplitPageKey(key).ID).End
		}
		used, err := m.findUsed(ids)
		for i, id := range ids {
			if err == nil && !used[i] {
				err = m.edit(func(tx *Tx) { tx.drop(format.CollectionSpan(id)) })
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findUsed tells which of the sorted ids a key has, or a transaction that is writing ahead.
func (m *settlement) findUsed(ids []uint64) (used []bool, err error) {
	used = make([]bool, len(ids))
	use := func(id uint64) error {
		if i, found := slices.BinarySearch(ids, id); found {
			used[i] = true
		}
		return nil
	}
	err = m.walk(format.TagSpan(format.TagGarbage), func(key, _ []byte) error { return use(format.SplitGarbageKey(key).ID) })
	for _, namespace := range m.catalog.Namespaces {
		err = cmp.Or(err, m.walk(format.NamespaceSpan(format.TagRoot, namespace), func(_, root []byte) error { return use(format.DecodeRootHeader(root).ID) }))
	}
	return used, err
}

// dropStrayMembers drops the members that no leaf holds, since their root or the order to drop them may be lost.
func (m *settlement) dropStrayMembers() error {
	sorting := m.tx.store.NewTx() // The snapshot's own is reset for each key.
	defer sorting.reset()
	return sorting.guard(func() error {
		held := sorting.NewSorter()
		for db := range m.catalog.Namespaces {
			fault.Must(m.roots(db, func(_ []byte, k Key) error {
				for l := range k.looseLeaves {
					keys := l.Reach(k.header().ID)
					held.Add(keys.Start, keys.End)
				}
				return m.ctx.Err()
			}))
		}
		rest := format.TagSpan(format.TagMember)
		for start, end := range held.All() {
			fault.Must(m.dropMembers(rest.Before(start)))
			rest.Start = bytes.Clone(end)
		}
		return m.dropMembers(rest)
	})
}

// dropMembers spares the shelves that the snapshot lacks, since they may have been begun after it.
func (m *settlement) dropMembers(keys format.Span) error {
	for {
		key, err := m.firstKey(keys)
		if err != nil || key == nil {
			return err
		}
		shelf, _ := format.SplitMemberKey(key)
		stray := format.Span{Start: key, End: bytes.Clone(shelf.Span(nil, nil).Within(keys).End)}
		if err := m.edit(func(tx *Tx) { tx.drop(stray) }); err != nil {
			return err
		}
		keys.Start = stray.End
	}
}
