package storage

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage/wal"
)

// Position is a place in the log.
type Position = wal.Position

// Store is an open data directory. It is safe for concurrent use.
//
// Locks are taken in this order: gate, key locks, checkpointMu, a dirty index,
// mu, a cache shard.
type Store struct {
	dir       directory
	wal       *wal.Log // Nil during replay, and in a store opened for checking.
	tables    *tables
	cache     *cache
	log       *slog.Logger
	now       func() time.Time
	onCommit  func(Commit)
	databases int

	currentLimits atomic.Pointer[limits]
	backlogBytes  atomic.Int64
	relaxedSync   atomic.Bool
	overfull      atomic.Bool

	locks lockTable
	// gate is shared by all transactions, except one that locks the whole store.
	gate          sync.RWMutex
	lastExclusive Position // Of the last write made that way.

	nextID        atomic.Uint64 // For namespaces, collections and pages alike.
	borrowedBytes atomic.Int64  // By transactions, of limits.sharedPageBytes.
	heldIntents   sync.Map      // The garbage intents of live transactions.

	// mu makes appending and applying one step. Whoever holds it sees the exact
	// state at catalog.position: it is the barrier of checkpoints and views.
	mu            sync.Mutex
	catalog       catalog
	generation    uint64
	dirty         *epoch
	frozen        *frozenEpoch // Changed only with checkpointMu held as well.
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
	s, err := openFiles(options.withDefaults(), false)
	if err != nil {
		return nil, err
	}
	if err := s.recover(); err != nil {
		return nil, cmp.Or(err, s.closeFiles())
	}
	s.onCommit = options.OnCommit
	s.start("checkpoint", s.checkpointer, retryInterval, s.checkpointIfDue)
	s.start("collect garbage", s.collector, time.Minute, s.collectGarbage)
	s.start("reclaim space", nil, reclaimInterval, s.reclaimSpace)
	return s, nil
}

func openFiles(options Options, readOnly bool) (*Store, error) {
	dir, err := openDirectory(options.FS, options.Dir, !readOnly)
	if err != nil {
		return nil, err
	}
	s := &Store{
		dir: dir, log: options.Log, now: options.Now, databases: options.Databases,
		cache: newCache(), generation: 1, checkpointer: newWorker(), collector: newWorker(),
	}
	s.roomMade.L = &s.mu
	s.Configure(options.Settings)
	if s.tables, err = openTables(dir, s.limits().blockCacheBytes, readOnly, s.log); err != nil {
		return nil, cmp.Or(err, dir.lock.Close())
	}
	s.closing, s.beginClosing = context.WithCancel(context.Background())
	return s, nil
}

func (s *Store) recover() error {
	wasClean, err := s.dir.begin()
	if err != nil {
		return fmt.Errorf("prepare %s: %w", s.dir.root, err)
	}
	// The budget may be smaller than it was when the log was written.
	err = s.replay(func() error {
		if s.overfull.Load() {
			return s.Checkpoint()
		}
		return nil
	})
	if err != nil {
		return err
	}
	for db := s.databases; db < len(s.catalog.namespaces); db++ {
		if s.catalog.counts(s.catalog.namespaces[db]).Keys > 0 {
			return fmt.Errorf("database %d holds keys, so the setting databases must be at least %d", db, db+1)
		}
	}
	if s.wal, err = wal.Open(s.dir.fs, s.dir.path(logFolder), s.catalog.position, s.limits().segmentBytes); err != nil {
		return err
	}
	if wasClean {
		return nil
	}
	// A replica may hold records that this log lost, at positions about to be used again.
	return s.beginHistory()
}

// replay loads the last checkpoint's catalog and applies the log after it.
func (s *Store) replay(afterEach func() error) error {
	r := replayer{tx: s.NewTx()}
	err := r.tx.guard(func() error {
		stored, err := s.tables.get(catalogKey)
		if s.catalog = newCatalog(); err == nil && stored.exists() {
			s.catalog = decodeCatalog(stored.value())
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("read the last checkpoint: %w", err)
	}
	s.catalog.grow(s.databases)
	s.nextID.Store(s.catalog.nextID)
	s.dirty = &epoch{firstGeneration: s.generation, start: s.catalog.position}
	_, err = wal.Replay(s.dir.fs, s.dir.path(logFolder), s.catalog.position, func(record []byte, end Position) error {
		if err := r.apply(record, end); err != nil {
			return err
		}
		return afterEach()
	})
	return err
}

func (s *Store) beginHistory() error {
	var id [20]byte
	_, _ = rand.Read(id[:]) // Documented never to fail.
	tx := s.NewTx()
	tx.effects.history = hex.EncodeToString(id[:])
	end, err := tx.commit()
	if err != nil {
		return err
	}
	return s.wal.Sync(end)
}

// Close takes a last checkpoint and releases the directory. No transaction may
// be running, or start afterwards.
func (s *Store) Close() error {
	s.beginClosing()
	s.mu.Lock()
	s.checkpointErr = ErrClosed // Frees a collector that waits for room.
	s.roomMade.Broadcast()
	s.mu.Unlock()
	s.workers.Wait()
	err := s.Checkpoint()
	if err == nil {
		err = s.dir.writeFile(cleanFile, "")
	}
	return cmp.Or(err, s.closeFiles())
}

func (s *Store) closeFiles() error {
	s.beginClosing()
	var err error
	if s.wal != nil {
		err = s.wal.Close()
	}
	return cmp.Or(err, s.tables.close(), s.dir.lock.Close())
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

// Databases is how many databases there are.
func (s *Store) Databases() int { return s.databases }

// ScratchDir is a private folder for temporary files. It is emptied at each start.
func (s *Store) ScratchDir() string { return s.dir.path(scratchFolder) }
