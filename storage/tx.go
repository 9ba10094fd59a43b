package storage

import (
	"bytes"

	"cairn/storage/arena"
	"cairn/storage/disk"
	"cairn/storage/echo"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/keylock"
)

// Tx runs transactions, one after the other, on one goroutine. It buffers a
// transaction's writes, so that dropping one costs nothing.
type Tx struct {
	store      *Store
	snapshot   *Snapshot // If set, what it reads in place of the store.
	access     Access
	db         int
	now        int64 // Unix milliseconds, or 0 until it is asked for.
	origin     int64
	seen       Position
	held       keylock.Set
	wantsStore bool // The next attempt must lock the whole store.
	keyless    bool // It has read something that no key lock protects.

	// silent is set for a Filler in a store without a log. It raises no events.
	silent            bool
	droppedGeneration uint64

	restarts        int
	expirySuspended bool
	sweeps          bool

	overlay     overlay
	ops         []byte // The log record's edits so far.
	refs        int    // How many records they have named.
	loose       looseWork
	effects     effects
	echo        echo.Writer
	changes     int
	event       string // The name under which writes are announced.
	mark        savepoint
	afterCommit func()
	large       largeWrite
	long        longRead
	work        workspace
	// copiedBytes is the size of the roots and messages that it holds copies of.
	copiedBytes int

	lapsed       []lapsedKey // Expired keys that a reader met and could not delete.
	hits, misses int64       // Of the keys that readers opened.
	scratchFiles []*disk.Temporary
	keyRoom      []byte
	treeRoom     []byte // What trees get as their scratch buffer.
	arena        arena.Arena
}

type lapsedKey struct {
	db   int
	name []byte
	tidy func(Key) // Set if only parts of the value have expired.
}

const (
	// keptBufferBytes is the largest buffer that one transaction leaves to the next.
	keptBufferBytes = 256 << 10
	maxLapsedKeys   = 64
)

// NewTx returns a reusable runner of transactions.
func (s *Store) NewTx() *Tx { return &Tx{store: s} }

// Run locks keys, calls body on database db and commits, unless body fails.
//
// The body may touch keys that it did not declare. If one of them is locked, the
// body is stopped and called again from its start, so it must undo whatever it
// did outside the transaction.
//
// When Run returns, others can see the writes, but they may not be durable yet.
// Pass TakePosition to Store.WaitDurable before telling anyone the outcome.
func (tx *Tx) Run(access Access, db int, keys [][]byte, body func() error) error {
	for waits := 0; ; waits++ {
		if err := tx.run(access, db, keys, body); err == nil || !tx.outwaitDamage(err, waits) {
			return err
		}
	}
}

func (tx *Tx) run(access Access, db int, keys [][]byte, body func() error) error {
	tx.access = access
	tx.planLocks(keys)
	if access == Write {
		if err := tx.store.admitWrite(); err != nil {
			return err
		}
	}
	for relocks := 1; ; relocks++ {
		tx.db = db
		again, err := tx.attempt(body)
		if again && tx.long.wanted {
			tx.db = db
			if done, err := tx.attemptOnSnapshot(body); done {
				return err
			}
		}
		if !again {
			if len(tx.lapsed) > 0 {
				tx.deleteLapsed()
			}
			return err
		}
		tx.restarts++
		tx.held.Exclusive, tx.wantsStore = tx.wantsStore || relocks > maxRelocks, false
	}
}

// Restarts counts how often Run has stopped a body to call it again.
func (tx *Tx) Restarts() int { return tx.restarts }

func (tx *Tx) attempt(body func() error) (again bool, err error) {
	tx.lock()
	tx.work.open = !tx.held.Exclusive
	var wrote Position
	defer func() {
		if cause := recover(); cause != nil {
			_, again = cause.(relock)
			if !again {
				err = fault.Explain(cause, tx.store.log)
			}
		}
		tx.closeWorkspace()
		tx.unlock(wrote)
		tx.reset()
	}()
	if err = body(); err == nil && tx.access == Write {
		wrote, err = tx.commit()
	} else if err == nil {
		tx.announceUnchanged()
	}
	if err == nil && tx.afterCommit != nil {
		tx.afterCommit()
	}
	return false, err
}

// AfterCommit sets a function to be called if the running transaction succeeds, while it still holds its locks.
func (tx *Tx) AfterCommit(then func()) { tx.afterCommit = then }

func (tx *Tx) reset() {
	tx.endLargeWrite()
	tx.removeScratchFiles()
	if cap(tx.mark.undo) > keptEntries || cap(tx.ops) > keptBufferBytes {
		tx.mark.undo = nil // It points into values of the past.
	}
	tx.overlay.truncate(0)
	tx.loose.reset()
	tx.effects.reset()
	tx.echo.Reset()
	tx.arena.Reset()
	tx.ops, tx.keyRoom = recycle(tx.ops), recycle(tx.keyRoom)
	tx.refs, tx.copiedBytes, tx.now, tx.event, tx.afterCommit = 0, 0, 0, "", nil
	tx.mark = savepoint{undo: tx.mark.undo[:0], drafts: tx.mark.drafts[:0]}
}

func recycle(buffer []byte) []byte {
	if cap(buffer) > keptBufferBytes {
		return nil
	}
	return buffer[:0]
}

// deleteLapsed does what Redis does on meeting an expired key. It is a courtesy:
// if it fails, the sweeper comes by later.
func (tx *Tx) deleteLapsed() {
	lapsed := tx.lapsed
	tx.lapsed = nil
	for _, key := range lapsed {
		_ = tx.Run(Write, key.db, [][]byte{key.name}, func() error {
			if tx.IsReserved() {
				return nil
			}
			if k := tx.Key(key.name); key.tidy != nil {
				key.tidy(k)
			}
			return nil
		})
	}
}

// Tidy has tidy delete expired parts of the key's value: at once in a write
// transaction, and otherwise perhaps just after it, when the key may hold anything.
func (k Key) Tidy(tidy func(Key)) {
	if k.tx.access == Write {
		defer k.tx.SetEvent(k.tx.event)
		tidy(k)
		return
	}
	_, name := format.SplitRootKey(k.root.key)
	k.tx.noteLapsed(k.root.db, name, tidy)
}

func (tx *Tx) noteLapsed(db int, name []byte, tidy func(Key)) {
	if len(tx.lapsed) < maxLapsedKeys && !tx.store.settings.keepsExpired.Load() && tx.store.upkeep() == FullUpkeep {
		tx.lapsed = append(tx.lapsed, lapsedKey{db, bytes.Clone(name), tidy})
	}
}

// KeepExpired stops readers from deleting the expired keys that they meet.
func (s *Store) KeepExpired(keep bool) { s.settings.keepsExpired.Store(keep) }

// SetOrigin says on whose behalf the following transactions run, for Commit.Origin.
func (tx *Tx) SetOrigin(id int64) { tx.origin = id }

// MarkAsSweeper sets Commit.Swept for the following transactions.
func (tx *Tx) MarkAsSweeper() { tx.sweeps = true }

// Observe makes TakePosition cover p.
func (tx *Tx) Observe(p Position) { tx.seen = max(tx.seen, p) }

// TakePosition returns a log position that covers everything written or seen
// since the last call.
func (tx *Tx) TakePosition() Position {
	seen := tx.seen
	tx.seen = 0
	return seen
}

// TakeLookups returns how many of the keys that read transactions have opened
// since the last call existed, and how many did not.
func (tx *Tx) TakeLookups() (hits, misses int64) {
	hits, misses, tx.hits, tx.misses = tx.hits, tx.misses, 0, 0
	return hits, misses
}

// Now is the transaction's time in Unix milliseconds. It stands still.
func (tx *Tx) Now() int64 {
	if tx.now == 0 {
		tx.now = tx.store.Now()
	}
	return tx.now
}

// ExpiryTime is what deadlines are compared with: Now, or 0 after SuspendExpiry.
func (tx *Tx) ExpiryTime() int64 {
	if tx.expirySuspended || tx.store.settings.expirySuspended.Load() {
		return 0
	}
	return tx.Now()
}

// SuspendExpiry lets no deadline pass until ResumeExpiry, so that commands can be
// replayed long after they first ran. No other transaction may be running.
func (s *Store) SuspendExpiry() { s.settings.expirySuspended.Store(true) }

// ResumeExpiry ends SuspendExpiry. No other transaction may be running.
func (s *Store) ResumeExpiry() { s.settings.expirySuspended.Store(false) }

// SuspendExpiry lets no deadline pass for this runner's transactions, while others
// see it pass. It is for commands from a primary that sends its deletions too.
func (tx *Tx) SuspendExpiry() { tx.expirySuspended = true }

// DB is the database that Key looks in.
func (tx *Tx) DB() int { return tx.db }

// Select changes the database that Key looks in.
func (tx *Tx) Select(db int) { tx.db = db }

// Clone returns a copy of b that lasts until the transaction ends, whatever it writes.
func (tx *Tx) Clone(b []byte) []byte { return append(tx.Room(len(b)), b...) }

// Room returns an empty buffer of this capacity, which lasts as long as the transaction.
func (tx *Tx) Room(bytes int) []byte { return tx.arena.Room(bytes) }

// expired follows Redis: a key lives through the millisecond of its deadline.
func (tx *Tx) expired(h format.RootHeader) bool {
	return h.Deadline != 0 && tx.ExpiryTime() > h.Deadline
}
