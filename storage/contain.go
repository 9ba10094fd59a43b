package storage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"cairn/storage/cache"
	"cairn/storage/datadir"
	"cairn/storage/fault"
)

// errContaining ends the reading of a snapshot whose tables must be closed. The reader can start again.
var errContaining = errors.New("a damaged table is being rewritten: try again")

// containingDamage calls open until it gets past the damaged tables that it meets. A start
// is refused, with nothing changed, if the damage has cost the catalog or may be the manifest's.
func containingDamage(dir *datadir.Dir, options Options, open func() (*Store, error)) (*Store, error) {
	for rewritten := map[string]bool{}; ; {
		s, err := open()
		damage, ok := errors.AsType[*fault.DamageError](err)
		if err == nil {
			s.damage.update(func() { s.damage.found += int64(len(rewritten)) })
		}
		if !ok || !datadir.IsTable(damage.Path) || rewritten[damage.Path] {
			return s, err
		}
		rewritten[damage.Path] = true
		if failure := rewriteAtStart(dir, options, damage); failure != nil {
			return nil, &fault.DamageError{Path: damage.Path, Err: errors.Join(damage.Err, failure)}
		}
	}
}

func rewriteAtStart(dir *datadir.Dir, options Options, damage *fault.DamageError) error {
	kept, err := inspectManifest(dir, limitsFor(options.MemoryBytes), options.Log, nil)
	if err != nil || dir.IsNew {
		return cmp.Or(err, errCatalogLost) // A new store has nothing else.
	}
	return kept.survey.rewrite(dir.FS.PathBase(damage.Path), true, options.Log)
}

// watchForDamage starts the work that goes on while the workers are stopped for it.
func (s *Store) watchForDamage() {
	w := &s.damage
	w.tasks.Go(s.containNoted)
	w.tasks.Go(s.scrubNowAndThen)
	w.tasks.Go(s.settleWhenHarmless)
}

// containNoted deals with each file that NoteDamage is told of.
func (s *Store) containNoted() {
	for w := &s.damage; w.open.Err() == nil; {
		w.mu.Lock()
		paths := slices.Sorted(maps.Keys(w.suspects))
		w.mu.Unlock()
		var failure error
		for _, path := range paths {
			err := s.contain(w.open, path)
			if err == nil {
				w.update(func() { delete(w.suspects, path) })
			}
			failure = cmp.Or(failure, err)
		}
		woken, due := w.worker, (<-chan time.Time)(nil)
		if w.open.Err() != nil {
			failure = ErrClosed
		} else if failure != nil {
			s.log.Error("background work failed", "task", "contain damage", "error", failure)
			woken, due = nil, time.After(maxRetryInterval)
		}
		if len(paths) > 0 {
			w.update(func() { w.err = failure })
		}
		select {
		case <-woken:
		case <-due:
		case <-w.open.Done():
		}
	}
}

func (s *Store) contain(ctx context.Context, path string) error {
	if path == s.dir.TablesDir() { // Pebble did not say which table it failed to read.
		return s.scrubTables(ctx, "", func(int) error { return ctx.Err() }, func(string) {})
	}
	if path == lostPath(&s.dir, lossesFile) {
		return s.scrubLosses()
	}
	if !datadir.IsTable(path) {
		return s.mendFile(ctx, path)
	}
	s.damage.swapping.Lock()
	defer s.damage.swapping.Unlock()
	name := s.dir.FS.PathBase(path)
	if listed, err := s.tables.names(); err != nil || !slices.Contains(listed, name) {
		return err
	}
	uncache(s.dir.FS, path) // The disk may be right where the page cache is wrong.
	if err := CheckTableFile(ctx, s.dir.FS, s.dir.TablePath(name)); !errors.Is(err, fault.ErrCorrupt) {
		return err
	}
	if err := cmp.Or(s.scrubManifest(), s.mendLosses()); err != nil { // The tables could not be opened again.
		return err
	}
	return s.whilePaused(ctx, errContaining, func() error { return s.rewriteOpenTable(name) })
}

// rewriteOpenTable needs the store to be paused.
func (s *Store) rewriteOpenTable(name string) error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	failure, err := s.reopenTablesAround(func(v *survey) error {
		for _, table := range v.tables { // They would keep Pebble from opening.
			if damage := v.checkEnd(table); table.name != name && errors.Is(damage, fault.ErrCorrupt) {
				s.NoteDamage(damage)
				if err := v.rewrite(table.name, false, s.log); err != nil {
					return err
				}
			}
		}
		return v.rewrite(name, false, s.log)
	})
	if err != nil {
		pebbleLogger{s.log}.Fatalf("opening the tables again failed: %v", errors.Join(failure, err))
	}
	s.rescueCached()
	if err := s.checkpoint(); err != nil { // The checkpointer tries again.
		s.log.Warn("a checkpoint failed", "error", err)
	}
	return failure
}

// reopenTablesAround returns the error of change, and one that leaves the store without tables.
func (s *Store) reopenTablesAround(change func(*survey) error) (failure, err error) {
	s.role.contents.Lock()
	defer s.role.contents.Unlock()
	if err := s.tables.close(); err != nil {
		return nil, err
	}
	v, failure := surveyTables(&s.dir, s.tables.options)
	if failure == nil {
		failure = change(v)
	}
	if err = s.loadLosses(); err == nil {
		s.tables, err = s.openTables(false)
	}
	return failure, err
}

// rescueCached has the next checkpoint store what the cache has of the lost records, and the catalog.
// Otherwise an edit of such a record could not be replayed.
func (s *Store) rescueCached() {
	rescued := s.cache.CleanRecords(s.losses.load().cover)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range rescued {
		e := entry{key: r.Key(), hash: cache.Hash(r.Key())}
		e.replace(r.Value(), r.Exists())
		s.installRecord(&e)
	}
	s.dirty.Unlogged, s.gaps = true, nil
	for _, namespace := range s.catalog.Namespaces {
		s.catalog.SetDue(namespace, nil) // The sweeper has passed over what it could not read.
	}
}
