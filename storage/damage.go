package storage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"cairn/storage/fault"
)

// Damage is what a store knows to be wrong with its files.
type Damage struct {
	// Files are those whose damage has yet to be dealt with, or has cost data.
	Files []string
	// Found counts the damaged files since Open, mended ones too.
	Found int64
	// Lost says that this copy lacks data that it should have.
	Lost bool
	// SetAside says that the store is an empty stand-in for data that could not be opened.
	SetAside bool
}

// damageWatch gathers reports of damage for the goroutine that deals with them.
type damageWatch struct {
	mu       sync.Mutex
	logged   map[string]bool // By the file's base name, which its hard links share.
	suspects map[string]bool // The paths that have yet to be dealt with.
	found    int64
	lostIn   []string // The files of the tables' losses.
	setAside bool
	err      error         // Why the last attempt at containment failed.
	changed  chan struct{} // Nil while nobody listens.
	worker   worker

	// swapping is held to close the tables and open others, and to end their losses. It comes before all other locks.
	swapping            sync.Mutex
	settling, scrubNote sync.Mutex
	open                context.Context // Nil in a store that is being recovered, built or checked.
	close               context.CancelFunc
	tasks               sync.WaitGroup
	scrub               scrubState
}

// update changes the state, and tells those who listen.
func (w *damageWatch) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// Damage is cheap enough for every heartbeat.
func (s *Store) Damage() Damage {
	w := &s.damage
	w.mu.Lock()
	defer w.mu.Unlock()
	files := slices.AppendSeq(slices.Clone(w.lostIn), maps.Keys(w.suspects))
	slices.Sort(files)
	return Damage{Files: slices.Compact(files), Found: w.found, Lost: w.setAside || len(w.lostIn) > 0, SetAside: w.setAside}
}

// DamageChanged is closed at the next change of Damage. Call it first, so as to miss none.
func (s *Store) DamageChanged() <-chan struct{} {
	w := &s.damage
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

// NoteDamage has the store deal with the file that a DamageError names, and ignores
// other errors. It logs each file once, and never waits.
func (s *Store) NoteDamage(err error) {
	damage, ok := errors.AsType[*fault.DamageError](err)
	if !ok {
		return
	}
	w, name := &s.damage, s.dir.FS.PathBase(damage.Path)
	w.update(func() {
		if w.logged == nil {
			w.logged, w.suspects = map[string]bool{}, map[string]bool{}
		}
		if !w.logged[name] {
			w.logged[name], w.found = true, w.found+1
			s.log.Error("a file is damaged", "file", damage.Path, "error", damage.Err)
		}
		w.suspects[damage.Path] = true
	})
	w.worker.wake()
}

// AwaitContainment returns once the damage noted so far has been dealt with, or why that failed.
func (s *Store) AwaitContainment(ctx context.Context) error {
	for w := &s.damage; ; {
		changed := s.DamageChanged()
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
