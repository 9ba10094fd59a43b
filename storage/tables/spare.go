package tables

import (
	"runtime"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/format"
)

// spareTime bounds how long an unused iterator keeps its blocks in memory, and merged tables on disk.
const spareTime = 20 * time.Millisecond

// spareIterators passes Pebble's iterators from one short walk to the next, since opening one costs more than such a walk.
type spareIterators struct {
	mu sync.Mutex
	// era changes whenever the iterators opened so far must not be used again.
	era      uint64
	unused   []*pebble.Iterator
	isTiming bool
}

// IterateBriefly is Iterate for a walk of a few records, which is not narrowed.
func (t *Tables) IterateBriefly(keys format.Span) (w *Walk, err error) {
	iter, era := t.spares.take()
	if iter != nil {
		iter.SetBounds(keys.Start, keys.End)
		w = &Walk{iter: iter, tables: t, losses: t.losses.Load()}
	} else if w, err = t.Iterate(keys); err != nil {
		return nil, err
	}
	w.isBrief, w.era = true, era
	return w, nil
}

func (s *spareIterators) take() (iter *pebble.Iterator, era uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.unused) - 1; last >= 0 {
		iter, s.unused = s.unused[last], s.unused[:last]
	}
	return iter, s.era
}

// keep reports whether it took over an iterator that was taken or opened in an era.
func (s *spareIterators) keep(iter *pebble.Iterator, era uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if era != s.era || len(s.unused) >= runtime.GOMAXPROCS(0) {
		return false
	}
	if s.unused = append(s.unused, iter); !s.isTiming {
		s.isTiming = true
		time.AfterFunc(spareTime, s.discard)
	}
	return true
}

// discard must follow each change of the tables' content.
func (s *spareIterators) discard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, iter := range s.unused {
		_ = iter.Close() // Only those without an error are kept.
	}
	s.era, s.unused, s.isTiming = s.era+1, nil, false
}
