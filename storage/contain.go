package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"cairn/storage/cache"
	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/gap"
	"cairn/storage/loss"
	"cairn/storage/scrub"
	"cairn/storage/tables"
	"cairn/storage/worker"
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
			s.damage.CountMended(len(rewritten))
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
	v, _, err := tables.Inspect(dir, BlockCacheBytes(options.MemoryBytes), options.Log)
	if err != nil || dir.IsNew {
		return cmp.Or(err, tables.ErrCatalogLost) // A new store has nothing else.
	}
	return v.Rewrite(dir.FS.PathBase(damage.Path), true, options.Log)
}

// containment is the work on damage, which goes on while the store's other workers are stopped for it.
type containment struct {
	tasks    worker.Group // Its context is nil in a store that is being recovered, built or checked.
	scrubber *scrub.Scrubber
	// swapping is held to close the tables and open others, and to end their losses.
	swapping sync.Mutex
	// settling lets one settlement of the losses run at a time.
	settling sync.Mutex
}

// Damage returns what the store knows to be wrong with its files. It is cheap enough for every heartbeat.
func (s *Store) Damage() Damage { return s.damage.State() }

// DamageChanged is closed at the next change of Damage. Call it first, so as to miss none.
func (s *Store) DamageChanged() <-chan struct{} { return s.damage.Changed() }

// NoteDamage has the store deal with the file that a DamageError names, and ignores
// other errors. It logs each file once, and never waits.
func (s *Store) NoteDamage(err error) { s.damage.Note(err) }

// AwaitContainment returns once the damage noted so far has been dealt with, or why that failed.
func (s *Store) AwaitContainment(ctx context.Context) error { return s.damage.Await(ctx) }

func (s *Store) watchForDamage() {
	tasks := &s.containment.tasks
	tasks.Go(func() { s.damage.Contain(tasks.Context(), ErrClosed, s.contain) })
	tasks.Go(func() { s.containment.scrubber.RunAtIntervals(tasks.Context()) })
	tasks.Go(s.settleWhenHarmless)
}

func (s *Store) contain(ctx context.Context, path string) error {
	if path == s.dir.TablesDir() { // Pebble did not say which table it failed to read.
		return s.scrubTables(ctx, "", func(int) error { return ctx.Err() }, func(string) {})
	}
	if path == loss.Path(&s.dir, loss.ListFile) {
		return s.scrubLosses()
	}
	if !datadir.IsTable(path) {
		return s.mendFile(ctx, path)
	}
	s.containment.swapping.Lock()
	defer s.containment.swapping.Unlock()
	name := s.dir.FS.PathBase(path)
	if listed, err := s.tables.Names(); err != nil || !slices.Contains(listed, name) {
		return err
	}
	tables.Uncache(s.dir.FS, path) // The disk may be right where the page cache is wrong.
	if err := tables.CheckFile(ctx, s.dir.FS, s.dir.TablePath(name)); !errors.Is(err, fault.ErrCorrupt) {
		return err
	}
	if err := cmp.Or(s.scrubManifest(), s.mendLosses()); err != nil { // The tables could not be opened again.
		return err
	}
	return s.whilePaused(ctx, errContaining, func() error { return s.rewriteOpenTable(name) })
}

// rewriteOpenTable needs the store to be paused.
func (s *Store) rewriteOpenTable(name string) error {
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	failure, err := s.reopenTablesAround(func(v *tables.Survey) error {
		if err := v.RewriteCutShort(name, s.NoteDamage, s.log); err != nil {
			return err
		}
		return v.Rewrite(name, false, s.log)
	})
	if err != nil {
		s.fatalf("opening the tables again failed: %v", errors.Join(failure, err))
	}
	s.rescueCached()
	if err := s.checkpoint(); err != nil { // The checkpointer tries again.
		s.log.Warn("a checkpoint failed", "error", err)
	}
	return failure
}

// reopenTablesAround returns the error of change, and one that leaves the store without tables.
func (s *Store) reopenTablesAround(change func(*tables.Survey) error) (failure, err error) {
	s.role.contents.Lock()
	defer s.role.contents.Unlock()
	if err := s.tables.Close(); err != nil {
		return nil, err
	}
	v, failure := s.tables.SurveyClosed()
	if failure == nil {
		failure = change(v)
	}
	if err = s.loadLosses(); err == nil {
		s.tables, err = tables.Open(s.tableConfig(), false)
	}
	return failure, err
}

// rescueCached has the next checkpoint store what the cache has of the lost records, and the catalog.
// Otherwise an edit of such a record could not be replayed.
func (s *Store) rescueCached() {
	rescued := s.cache.CleanRecords(s.losses.Load().Cover)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range rescued {
		e := entry{key: r.Key(), hash: cache.Hash(r.Key())}
		e.replace(r.Value(), r.Exists())
		s.installRecord(&e)
	}
	s.dirty.Unlogged, s.gaps = true, gap.Set{}
	for _, namespace := range s.catalog.Namespaces {
		s.catalog.SetDue(namespace, nil) // The sweeper has passed over what it could not read.
	}
}
