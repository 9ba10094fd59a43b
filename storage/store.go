package storage

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage/allowance"
	"cairn/storage/cache"
	"cairn/storage/catalog"
	"cairn/storage/datadir"
	"cairn/storage/disk"
	"cairn/storage/format"
	"cairn/storage/keylock"
	"cairn/storage/wal"
)

// Position is a place in the log.
type Position = wal.Position

// Store is an open data directory. It is safe for concurrent use.
//
// Locks are taken in this order: gate, key locks, checkpointMu, a dirty index,
// mu, a cache shard.
type Store struct {
	dir         datadir.Dir
	wal         *wal.Log // Nil during replay, and in a store that is being checked or built.
	disk        *disk.Disk
	space       spaceWatch
	tables      *tables
	cache       *cache.Cache
	longestName *longestName
	log         *slog.Logger
	now         func() time.Time
	onCommit    func(Commit)
	databases   int
	options     Options // As given to Open.

	expirySuspended bool

	currentLimits atomic.Pointer[limits]
	backlogBytes  atomic.Int64
	relaxedSync   atomic.Bool
	keepsExpired  atomic.Bool
	overfull      atomic.Bool
	notesParts    atomic.Bool
	lastChange    atomic.Uint64 // The position of the last commit that did more than publish.

	role   role
	damage damageWatch
	losses lossBook

	allowance allowance.Allowance

	locks keylock.Table

	nextID        atomic.Uint64 // For namespaces, collections and pages alike.
	epochFirstID  atomic.Uint64 // What nextID was at the last checkpoint.
	borrowedBytes atomic.Int64  // By transactions, of limits.sharedPageBytes.
	scratchFiles  atomic.Int64
	heldIntents   sync.Map // The garbage intents of live transactions.

	// mu makes appending and applying one step. Whoever holds it sees the exact
	// state at catalog.position: it is the barrier of checkpoints and views.
	mu            sync.Mutex
	catalog       catalog.Catalog
	dirty         *cache.Epoch
	frozen        *frozenEpoch // Changed only with checkpointMu held as well.
	gaps          []*gap
	full          bool
	checkpoints   int64
	checkpointErr error
	roomMade      sync.Cond

	checkpointMu            sync.Mutex
	checkpointer, collector worker
	reclaimer               reclaimer
	workers                 sync.WaitGroup
	closing                 context.Context
	beginClosing            context.CancelFunc
}

// Open opens or creates the store in options.Dir, and replays its log.
func Open(options Options) (*Store, error) {
	s, err := openStore(options.withDefaults())
	if err != nil {
		return nil, err
	}
	s.onCommit = options.OnCommit
	s.SetUpkeep(options.Upkeep)
	s.damage.open, s.damage.close = context.WithCancel(context.Background())
	s.startWorkers()
	s.watchForDamage()
	return s, nil
}

func (s *Store) startWorkers() {
	s.start("checkpoint", s.checkpointer, retryInterval, s.checkpointIfDue)
	s.start("collect garbage", s.collector, time.Minute, s.collectGarbage)
	s.start("reclaim space", nil, reclaimInterval, s.reclaimSpace)
	s.watchSpace()
}

func newStore(dir datadir.Dir, options Options, readOnly bool) (s *Store, err error) {
	files := disk.New(dir, options.Log)
	dir.FS = files
	s = &Store{
		dir: dir, disk: files, log: options.Log, now: options.Now, databases: options.Databases,
		options: options, checkpointer: newWorker(), collector: newWorker(),
	}
	s.roomMade.L, s.space.keeper, s.damage.worker, s.damage.scrub.changed = &s.mu, newWorker(), newWorker(), newWorker()
	s.Configure(options.Settings)
	if err = s.openContents(readOnly); err != nil {
		return nil, err
	}
	s.closing, s.beginClosing = context.WithCancel(context.Background())
	return s, nil
}

// openContents opens the tables, under an empty cache. Replace calls it again.
func (s *Store) openContents(readOnly bool) (err error) {
	s.cache, s.longestName = cache.New(), new(longestName)
	s.cache.SetLimit(s.limits().cacheBytes)
	s.losses.unsaved = nil
	if err := s.loadLosses(); err != nil {
		return err
	}
	s.tables, err = s.openTables(readOnly)
	return err
}

// Close takes a last checkpoint and releases the directory. No transaction may
// be running, or start afterwards.
func (s *Store) Close() error {
	s.StopWaitingForSpace()
	s.damage.close()
	s.damage.tasks.Wait()
	s.stopWorkers()
	err := s.Checkpoint()
	if err == nil && s.ownsHistory() {
		err = s.dir.MarkClean()
	}
	return cmp.Or(err, s.closeFiles(), s.dir.Unlock())
}

func (s *Store) stopWorkers() {
	s.beginClosing()
	s.mu.Lock()
	s.roomMade.Broadcast() // Frees a collector that waits for room.
	s.mu.Unlock()
	s.workers.Wait()
}

func (s *Store) closeFiles() error {
	s.beginClosing()
	var err error
	if s.wal != nil {
		err = s.wal.Close()
	}
	return cmp.Or(err, s.tables.close())
}

// WaitDurable returns once a client may be told of everything up to p.
func (s *Store) WaitDurable(p Position) error {
	if s.relaxedSync.Load() {
		return s.wal.Write(p)
	}
	return s.wal.Sync(p)
}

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
func (s *Store) Now() int64 { return s.now().UnixMilli() }

// Databases is how many databases clients have.
func (s *Store) Databases() int { return s.Mode().Visible(s.databases) }

// ScratchDir is a private folder for temporary files. It is emptied at each start.
func (s *Store) ScratchDir() string { return s.dir.ScratchDir() }

// scratchPath returns a new name in the scratch folder.
func (s *Store) scratchPath(purpose string) string {
	return s.dir.FS.PathJoin(s.ScratchDir(), fmt.Sprintf("%s-%d", purpose, s.scratchFiles.Add(1)))
}

// Mode is Standalone or Cluster.
func (s *Store) Mode() format.Mode { return s.dir.Mode }
