package storage

import (
	"cmp"
	"errors"
)

// collectBatch is how many deletions the collector puts in one log record.
const collectBatch = 1024

// collectGarbage empties the garbage queue. It works through the log, and each
// entry goes only with the last of its garbage, so a crash just repeats some work.
func (s *Store) collectGarbage() error {
	if s.upkeep() == NoUpkeep {
		return nil
	}
	var queue []garbage
	err := s.walkLive(tagSpan(tagGarbage), nil, collectBatch, func(key, _ []byte) bool {
		queue = append(queue, splitGarbageKey(key))
		return true
	})
	tx := s.NewTx()
	for _, g := range queue {
		if _, held := s.heldIntents.Load(g); held || err != nil {
			continue
		}
		if g.kind == garbageNamespace {
			err = s.collectCollections(tx, g.id)
		}
		if err = cmp.Or(err, s.closing.Err()); err == nil {
			err = tx.Run(Write, 0, nil, func() error { return tx.collect(g) })
		}
	}
	if errors.Is(err, ErrFollowing) { // The new primary goes on.
		return nil
	}
	return err
}

// collect deletes what one entry names, and the entry.
func (tx *Tx) collect(g garbage) error {
	// An intent that was listed may have been fulfilled since.
	value, queued := tx.read(g.key())
	if !queued {
		return nil
	}
	switch g.kind {
	case garbageNamespace:
		tx.drop(namespaceSpan(tagRoot, g.id))
		tx.drop(namespaceSpan(tagHint, g.id))
	case garbageIntent:
		tx.drop(g.intendedPages(value))
	case garbageList:
		for _, page := range tx.listedPages(g) {
			tx.deletePage(page)
		}
	default:
		return corruptf("unknown kind of garbage %d", g.kind)
	}
	tx.delete(tx.overlay.open(g.key()))
	return nil
}

func (g garbage) intendedPages(value []byte) span {
	return pageSpan(g.pageID, pageID{g.id, le.Uint64(value)})
}

// listedPages includes the list itself, which is gone if its whole collection is.
func (tx *Tx) listedPages(g garbage) []pageID {
	pages := []pageID{g.pageID}
	for list, _ := tx.read(tx.pageKey(g.pageID)); len(list) > 0; list = list[8:] {
		pages = append(pages, pageID{g.id, le.Uint64(list)})
	}
	return pages
}

// collectCollections drops the pages of every root in a flushed namespace.
func (s *Store) collectCollections(tx *Tx, namespace uint64) error {
	var ids []uint64
	dropIDs := func() error {
		defer func() { ids = ids[:0] }()
		return tx.Run(Write, 0, nil, func() error {
			for _, id := range ids {
				tx.drop(collectionSpan(id))
			}
			return nil
		})
	}
	var dropErr error
	err := s.walkLive(namespaceSpan(tagRoot, namespace), nil, collectBatch, func(_, root []byte) bool {
		if id := decodeRootHeader(root).id; id != 0 {
			if ids = append(ids, id); len(ids) == collectBatch {
				dropErr = dropIDs()
			}
		}
		return dropErr == nil && s.closing.Err() == nil
	})
	if err = cmp.Or(err, dropErr, s.closing.Err()); err != nil {
		return err
	}
	return dropIDs()
}
