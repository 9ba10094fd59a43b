// Package damage keeps the list of a store's files that were found damaged, and hands each to the store
// until it has been contained: mended, or rewritten without what cannot be read.
package damage

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cairn/storage/fault"
	"cairn/storage/worker"
)

// State is what a store knows to be wrong with its files.
type State struct {
	// Files are those whose damage has yet to be dealt with, or has cost data.
	Files []string
	// Found counts the damaged files since Open, mended ones too.
	Found int64
	// Lost says that this copy lacks data that it should have.
	Lost bool
	// SetAside says that the store is an empty stand-in for data that could not be opened.
	SetAside bool
}

// Watch gathers the reports of one store. It is safe for concurrent use.
type Watch struct {
	log      *slog.Logger
	reported worker.Signal

	mu       sync.Mutex
	logged   map[string]bool // By the file's base name, which its hard links share.
	suspects map[string]bool // The paths that have yet to be dealt with.
	found    int64
	lostIn   []string
	setAside bool
	err      error         // Why the last attempt at containment failed.
	changed  chan struct{} // Nil while nobody listens.
}

// NewWatch returns a watch that knows of no damage.
func NewWatch(log *slog.Logger) *Watch {
	return &Watch{log: log, reported: worker.NewSignal(), logged: map[string]bool{}, suspects: map[string]bool{}}
}

// update changes the state, and tells those who listen.
func (w *Watch) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// State returns what is known now.
func (w *Watch) State() State {
	w.mu.Lock()
	defer w.mu.Unlock()
	files := slices.AppendSeq(slices.Clone(w.lostIn), maps.Keys(w.suspects))
	slices.Sort(files)
	return State{Files: slices.Compact(files), Found: w.found, Lost: w.setAside || len(w.lostIn) > 0, SetAside: w.setAside}
}

// Changed returns a channel that is closed at the next change of State. Call it first, so as to miss none.
func (w *Watch) Changed() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

// Note reports the file that a fault.DamageError names, and ignores other errors. It logs each file once, and never waits.
func (w *Watch) Note(err error) {
	damage, ok := errors.AsType[*fault.DamageError](err)
	if !ok {
		return
	}
	w.update(func() {
		if name := filepath.Base(damage.Path); !w.logged[name] {
			w.logged[name], w.found = true, w.found+1
			w.log.Error("a file is damaged", "file", damage.Path, "error", damage.Err)
		}
		w.suspects[damage.Path] = true
	})
	w.reported.Wake()
}

// CountMended counts files that were dealt with before the watch was made.
func (w *Watch) CountMended(files int) { w.update(func() { w.found += int64(files) }) }

// SetLost names the files whose damage has cost data, in place of those named before.
func (w *Watch) SetLost(paths []string) { w.update(func() { w.lostIn = paths }) }

// MarkSetAside says that the store is an empty stand-in for data that could not be opened.
func (w *Watch) MarkSetAside() { w.update(func() { w.setAside = true }) }

// MarkReplaced says that the store has new files, which may have the old ones' names.
func (w *Watch) MarkReplaced() {
	w.update(func() {
		w.setAside = false
		clear(w.logged)
	})
}

// Contain calls contain for each reported file until that succeeds. Once ctx has ended it returns,
// and Await fails with closed for the files that it was working on.
func (w *Watch) Contain(ctx context.Context, closed error, contain func(ctx context.Context, path string) error) {
	for ctx.Err() == nil {
		w.mu.Lock()
		paths := slices.Sorted(maps.Keys(w.suspects))
		w.mu.Unlock()
		var failure error
		for _, path := range paths {
			err := contain(ctx, path)
			if err == nil {
				w.update(func() { delete(w.suspects, path) })
			}
			failure = cmp.Or(failure, err)
		}
		woken, due := w.reported, (<-chan time.Time)(nil)
		if ctx.Err() != nil {
			failure = closed
		} else if failure != nil {
			w.log.Error("background work failed", "task", "contain damage", "error", failure)
			woken, due = nil, time.After(worker.MaxRetryInterval)
		}
		if len(paths) > 0 {
			w.update(func() { w.err = failure })
		}
		select {
		case <-woken:
		case <-due:
		case <-ctx.Done():
		}
	}
}

// Await returns once the damage noted so far has been dealt with, or why that failed.
func (w *Watch) Await(ctx context.Context) error {
	for {
		changed := w.Changed()
		w.mu.Lock()
		pending, err := len(w.suspects) > 0, w.err
		w.mu.Unlock()
		if !pending || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
