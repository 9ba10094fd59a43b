package server

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage"
)

// busyKeys are those that MIGRATE is sending. They are not locked: readers go
// on, and writers wait without holding anything.
type busyKeys struct {
	count  atomic.Int64
	mu     sync.Mutex // Taken last, also under key locks.
	byName map[string]*movingKey
}

// movingKey is one key of a MIGRATE.
type movingKey struct {
	db       int
	name     []byte
	released chan struct{}
	// changed is set by what does not wait, such as expiry, a flush, or a new primary's log.
	changed atomic.Bool

	// These are as of when it was read.
	exists   bool
	deadline int64
	// departing means that an earlier MIGRATE may have left a copy on the target.
	departing bool
}

// busyError turns a write back until released is closed.
type busyError struct{ released <-chan struct{} }

func (busyError) Error() string { return "a key is being migrated" }

func (busyError) Unwrap() error { return replyError("TRYAGAIN A key is being migrated") }

// claim makes all the keys busy, or fails with a busyError.
func (b *busyKeys) claim(db int, names [][]byte) (keys []*movingKey, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.find(names); err != nil {
		return nil, err
	}
	if b.byName == nil {
		b.byName = map[string]*movingKey{}
	}
	released := make(chan struct{})
	for _, name := range names {
		if b.byName[string(name)] == nil {
			key := &movingKey{db: db, name: name, released: released}
			b.byName[string(name)], keys = key, append(keys, key)
		}
	}
	b.count.Add(int64(len(keys)))
	return keys, nil
}

// release takes what one claim returned.
func (b *busyKeys) release(keys []*movingKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range keys {
		delete(b.byName, string(key.name))
	}
	b.count.Add(-int64(len(keys)))
	close(keys[0].released)
}

// check fails with a busyError if one of the keys is busy. They must be locked.
func (b *busyKeys) check(names [][]byte) error {
	if b.count.Load() == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.find(names)
}

// checkCall is check for the keys of a command that has run.
func (b *busyKeys) checkCall(command *command, args [][]byte) error {
	if b.count.Load() == 0 || command.access() != storage.Write {
		return nil
	}
	return b.check(command.appendKeys(nil, args))
}

func (b *busyKeys) find(names [][]byte) error {
	for _, name := range names {
		if key := b.byName[string(name)]; key != nil {
			return busyError{key.released}
		}
	}
	return nil
}

func (b *busyKeys) touch(commit storage.Commit) {
	if b.count.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, event := range commit.Events {
		// A hash's fields expire in its copy too.
		if key := b.byName[string(event.Key())]; key != nil && key.db == event.DB && event.Name != "hexpired" {
			key.changed.Store(true)
		}
	}
	if len(commit.Rebound) > 0 {
		for _, key := range b.byName {
			if slices.Contains(commit.Rebound, key.db) {
				key.changed.Store(true)
			}
		}
	}
}

// checkKeys comes first in a request's transaction, which holds c.keys.
func (c *call) checkKeys(access storage.Access) error {
	if err := c.confirmRoute(); err != nil || access != storage.Write {
		return err
	}
	return c.server.migrations.busy.check(c.keys)
}

// outwaitMigration reports whether err was a busy key's, which is now worth
// trying again. The caller must hold no lock.
func (c *call) outwaitMigration(err error) bool {
	busy, isBusy := errors.AsType[busyError](err)
	if isBusy {
		<-busy.released
	}
	return isBusy
}

// deferWaiter is outwaitMigration for a blocked client, whose wait must not hold up the others.
func (c *call) deferWaiter(err error) error {
	busy, isBusy := errors.AsType[busyError](err)
	if !isBusy {
		return err
	}
	s, db := c.server, c.client.db
	s.tasks.Go(func() {
		<-busy.released
		s.waiters.signal(storage.Commit{Rebound: []int{db}})
		s.serveWaiters()
	})
	return errStillBlocked
}
