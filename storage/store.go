package storage

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage/allowance"
	"cairn/storage/cache"
	"cairn/storage/catalog"
	"cairn/storage/damage"
	"cairn/storage/datadir"
	"cairn/storage/disk"
	"cairn/storage/format"
	"cairn/storage/gap"
	"cairn/storage/keylock"
	"cairn/storage/loss"
	"cairn/storage/scrub"
	"cairn/storage/space"
	"cairn/storage/tables"
	"cairn/storage/wal"
	"cairn/storage/worker"
)

// Position is a place in the log.
type Position = wal.Position

// Store is an open data directory. It is safe for concurrent use.
//
// Locks are taken in this order: containment.swapping, the key locks, checkpoints.mu,
// role.contents, an epoch's index, mu, a cache shard.
type Store struct {
	options   Options // As given to Open.
	settings  liveSettings
	log       *slog.Logger
	onCommit  func(Commit) // Nil until the store is open.
	databases int          // With a cluster's hidden ones.

	// The files.
	dir    datadir.Dir
	disk   *disk.Disk
	wal    *wal.Log // Nil during replay, and in a store that is being checked or built.
	tables *tables.Tables
	losses loss.Book

	// What transactions share.
	cache       *cache.Cache
	locks       keylock.Table
	allowance   allowance.Allowance
	large       largeWrites
	longestName *longestName
	role        role
	format      atomic.Int64  // The catalog's, for those who do not hold mu.
	nextID      atomic.Uint64 // For namespaces, collections and pages alike.
	lastChange  atomic.Uint64 // The position of the last commit that did more than publish.

	// mu makes appending and applying one step. Whoever holds it sees the exact
	// state at catalog.Position: it is the barrier of checkpoints and views.
	mu      sync.Mutex
	catalog catalog.Catalog
	dirty   *cache.Epoch
	gaps    gap.Set
	// memberWrites counts the edits of loose leaves' members since the start.
	memberWrites int64

	// The work in the background.
	workers     worker.Group
	checkpoints checkpoints
	collector   worker.Signal
	reclaimer   tables.Reclaimer
	space       *space.Gauge
	damage      *damage.Watch
	containment containment
}

// Open opens or creates the store in options.Dir, and replays its log.
func Open(options Options) (*Store, error) {
	s, err := openStore(options.withDefaults())
	if err != nil {
		return nil, err
	}
	s.onCommit = options.OnCommit
	s.SetUpkeep(options.Upkeep)
	s.containment.tasks.Reset()
	s.startWorkers()
	s.watchForDamage()
	return s, nil
}

func (s *Store) startWorkers() {
	s.workers.Repeat("checkpoint", s.checkpoints.due, retryInterval, s.checkpointIfDue)
	s.workers.Repeat("collect garbage", s.collector, time.Minute, s.collectGarbage)
	s.workers.Repeat("reclaim space", nil, reclaimInterval, s.reclaimSpace)
	s.watchSpace()
}

func newStore(dir datadir.Dir, options Options, readOnly bool) (*Store, error) {
	s := &Store{
		options: options, log: options.Log, databases: options.Databases, dir: dir, disk: disk.New(dir, options.Log),
		collector: worker.NewSignal(), damage: damage.NewWatch(options.Log),
	}
	s.dir.FS = s.disk
	s.checkpoints.roomMade.L, s.checkpoints.due = &s.mu, worker.NewSignal()
	s.space = space.NewGauge(s.disk, s.log, s.spaceUse)
	s.containment.scrubber = scrub.New(scrubbed{s}, s.log)
	s.Configure(options.Settings)
	if err := s.openContents(readOnly); err != nil {
		return nil, err
	}
	s.workers.OnError = s.logFailure
	s.workers.Reset()
	return s, nil
}

// logFailure logs the failure of a background task, unless it comes of damage, which is logged once.
func (s *Store) logFailure(task string, err error) {
	if !s.isPassing(err) {
		s.log.Error("background work failed", "task", task, "error", err)
	}
}

// fatalf ends the process, for a store that can serve neither its old contents nor its new ones.
func (s *Store) fatalf(text string, args ...any) { tables.Logger{Log: s.log}.Fatalf(text, args...) }

// openContents opens the tables, under an empty cache. Replace calls it again.
func (s *Store) openContents(readOnly bool) (err error) {
	s.cache, s.longestName = cache.New(), new(longestName)
	s.cache.SetLimit(s.limits().cacheBytes)
	s.losses.DropUnsaved()
	if err := s.loadLosses(); err != nil {
		return err
	}
	s.tables, err = tables.Open(s.tableConfig(), readOnly)
	return err
}

// Close takes a last checkpoint and releases the directory. No transaction may
// be running, or start afterwards.
func (s *Store) Close() error {
	s.StopWaitingForSpace()
	s.containment.tasks.Cancel()
	s.containment.tasks.Wait()
	s.stopWorkers()
	err := s.Checkpoint()
	if err == nil && s.ownsHistory() {
		err = s.dir.MarkClean()
	}
	return cmp.Or(err, s.closeFiles(), s.wipeIfUnfinished(), s.dir.Unlock())
}

func (s *Store) stopWorkers() {
	s.workers.Cancel()
	s.mu.Lock()
	s.checkpoints.roomMade.Broadcast() // Frees a collector that waits for room.
	s.mu.Unlock()
	s.workers.Wait()
}

func (s *Store) closeFiles() error {
	s.workers.Cancel()
	var err error
	if s.wal != nil {
		err = s.wal.Close()
	}
	return cmp.Or(err, s.tables.Close())
}

// WaitDurable returns once a client may be told of everything up to p.
func (s *Store) WaitDurable(p Position) error {
	if s.settings.relaxedSync.Load() {
		return s.wal.Write(p)
	}
	return s.wal.Sync(p)
}

// IsDurable reports whether WaitDurable would return at once.
func (s *Store) IsDurable(p Position) bool {
	return s.wal.Synced() >= p || s.settings.relaxedSync.Load() && s.wal.Written() >= p
}

// LeadLog does on the caller's goroutine the work that WaitDurable waits for, unless another is at it. It reports whether it did.
func (s *Store) LeadLog() bool { return s.wal.Lead(!s.settings.relaxedSync.Load()) }

// Failed is closed when the log can take no more writes. Err then gives the cause.
func (s *Store) Failed() <-chan struct{} { return s.wal.Stopped() }

// Err returns why the log has stopped, or nil.
func (s *Store) Err() error { return s.wal.Err() }

// end covers every commit that anyone can have seen.
func (s *Store) end() Position {
	if s.wal == nil {
		return 0
	}
	return s.wal.End()
}

// Now is the store's clock, in Unix milliseconds.
func (s *Store) Now() int64 { return s.options.Now().UnixMilli() }

// Databases is how many databases clients have.
func (s *Store) Databases() int { return s.Mode().Visible(s.databases) }

// ScratchDir is a private folder for temporary files. It is emptied at each start.
func (s *Store) ScratchDir() string { return s.dir.ScratchDir() }

// Mode is Standalone or Cluster.
func (s *Store) Mode() format.Mode { return s.dir.Mode }

func (s *Store) tableConfig() tables.Config {
	limits := s.limits()
	return tables.Config{
		Dir: s.dir, BlockCacheBytes: limits.blockCacheBytes, IndexBytes: limits.maxIndexBytes,
		Log: s.log, Losses: &s.losses, NoteDamage: s.NoteDamage,
	}
}
