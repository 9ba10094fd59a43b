package storage

import (
	"bytes"
	"cmp"
	"errors"

	"cairn/storage/fault"
	"cairn/storage/format"
)

// collectBatch is how many deletions the collector puts in one log record.
const collectBatch = 1024

// collectGarbage empties the garbage queue. It works through the log, and each
// entry goes only with the last of its garbage, so a crash just repeats some work.
func (s *Store) collectGarbage() error {
	if s.upkeep() == NoUpkeep {
		return nil
	}
	var queue []format.Garbage
	err := s.walkLive(format.TagSpan(format.TagGarbage), nil, collectBatch, func(key, _ []byte) bool {
		queue = append(queue, format.SplitGarbageKey(key))
		return true
	})
	tx := s.NewTx()
	for _, g := range queue {
		if _, held := s.large.heldIntents.Load(g); held || err != nil {
			continue
		}
		if g.Kind == format.GarbageNamespace {
			err = s.collectCollections(tx, g.ID)
		}
		if err = cmp.Or(err, s.workers.Context().Err()); err == nil {
			err = tx.Run(Write, 0, nil, func() error { return tx.collect(g) })
		}
	}
	if errors.Is(err, ErrFollowing) { // The new primary goes on.
		return nil
	}
	return err
}

// collect deletes what one entry names, and the entry.
func (tx *Tx) collect(g format.Garbage) error {
	// An intent that was listed may have been fulfilled since.
	value, queued := tx.read(g.Key())
	if !queued {
		return nil
	}
	switch g.Kind {
	case format.GarbageNamespace:
		tx.drop(format.NamespaceSpan(format.TagRoot, g.ID))
		tx.drop(format.NamespaceSpan(format.TagHint, g.ID))
	case format.GarbageIntent:
		tx.drop(g.IntendedPages(value))
	case format.GarbageList:
		for _, page := range tx.listedPages(g) {
			tx.deletePage(page)
		}
	case format.GarbageSpans:
		for _, keys := range tx.listedSpans(g) {
			tx.drop(keys)
		}
		tx.deletePage(g.PageID)
	default:
		return fault.Corruptf("unknown kind of garbage %d", g.Kind)
	}
	tx.delete(tx.overlay.open(g.Key()))
	return nil
}

// listedPages includes the list itself, which is gone if its whole collection is.
func (tx *Tx) listedPages(g format.Garbage) []format.PageID {
	pages := []format.PageID{g.PageID}
	for list, _ := tx.read(tx.pageKey(g.PageID)); len(list) > 0; list = list[8:] {
		pages = append(pages, format.PageID{ID: g.ID, Number: le.Uint64(list)})
	}
	return pages
}

func (tx *Tx) listedSpans(g format.Garbage) (spans []format.Span) {
	list, _ := tx.read(tx.pageKey(g.PageID))
	for in := format.Decoder(bytes.Clone(list)); len(in) > 0; {
		spans = append(spans, format.Span{Start: in.Bytes(), End: in.Bytes()})
	}
	return spans
}

// collectCollections drops the pages and members of every root in a flushed namespace.
func (s *Store) collectCollections(tx *Tx, namespace uint64) error {
	var spans []format.Span
	dropSpans := func() error {
		defer func() { spans = nil }()
		return tx.Run(Write, 0, nil, func() error {
			for _, keys := range spans {
				tx.drop(keys)
			}
			return nil
		})
	}
	var dropErr error
	err := s.walkLive(format.NamespaceSpan(format.TagRoot, namespace), nil, collectBatch, func(_, root []byte) bool {
		h := format.DecodeRootHeader(root)
		if h.ID != 0 {
			spans = append(spans, format.CollectionSpan(h.ID))
		}
		if h.Flags&format.FlagLoose != 0 {
			spans = append(spans, format.MemberSpan(h.ID))
		}
		if len(spans) >= collectBatch {
			dropErr = dropSpans()
		}
		return dropErr == nil && s.workers.Context().Err() == nil
	})
	if err = cmp.Or(err, dropErr, s.workers.Context().Err()); err != nil {
		return err
	}
	return dropSpans()
}
