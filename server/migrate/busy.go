// Package migrate keeps writers away from the keys that MIGRATE is sending.
package migrate

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/server/command"
	"cairn/storage"
	"cairn/types/event"
	"cairn/types/kinds"
)

// BusyKeys are those that MIGRATE is sending. They are not locked: readers go
// on, and writers wait without holding anything.
type BusyKeys struct {
	count  atomic.Int64
	mu     sync.Mutex // Taken last, also under key locks.
	byName map[string]*Key
}

// Key is one key of a MIGRATE.
type Key struct {
	db       int
	Name     []byte
	released chan struct{}
	// Changed is set by what does not wait, such as expiry, a flush, or a new primary's log.
	Changed atomic.Bool

	// These are as of when it was read.
	Exists   bool
	Deadline int64
	// Departing means that an earlier MIGRATE may have left a copy on the target.
	Departing bool
}

// busyError turns a write back until released is closed.
type busyError struct{ released <-chan struct{} }

func (busyError) Error() string { return "a key is being migrated" }

func (busyError) Unwrap() error { return command.Error("TRYAGAIN A key is being migrated") }

// Claim makes all the keys busy, or fails with a busyError.
func (b *BusyKeys) Claim(db int, names [][]byte) (keys []*Key, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.find(names); err != nil {
		return nil, err
	}
	if b.byName == nil {
		b.byName = map[string]*Key{}
	}
	released := make(chan struct{})
	for _, name := range names {
		if b.byName[string(name)] == nil {
			key := &Key{db: db, Name: name, released: released}
			b.byName[string(name)], keys = key, append(keys, key)
		}
	}
	b.count.Add(int64(len(keys)))
	return keys, nil
}

// Release takes what one claim returned.
func (b *BusyKeys) Release(keys []*Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range keys {
		delete(b.byName, string(key.Name))
	}
	b.count.Add(-int64(len(keys)))
	close(keys[0].released)
}

// Check fails with a busyError if one of the keys is busy. They must be locked.
func (b *BusyKeys) Check(names [][]byte) error {
	if b.count.Load() == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.find(names)
}

func (b *BusyKeys) find(names [][]byte) error {
	for _, name := range names {
		if key := b.byName[string(name)]; key != nil {
			return busyError{key.released}
		}
	}
	return nil
}

// Touch follows a commit, whose keys are locked.
func (b *BusyKeys) Touch(commit storage.Commit) {
	if b.count.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range commit.Events {
		// A hash's fields expire in its copy too.
		if key := b.byName[string(e.Key())]; key != nil && key.db == e.DB && !kinds.OfEvent(e).Is(event.PartExpiry) {
			key.Changed.Store(true)
		}
	}
	if len(commit.Rebound) > 0 {
		for _, key := range b.byName {
			if slices.Contains(commit.Rebound, key.db) {
				key.Changed.Store(true)
			}
		}
	}
}

// Released returns a channel that closes when the busy key that caused err is free. It is nil for any other error.
func Released(err error) <-chan struct{} {
	busy, _ := errors.AsType[busyError](err)
	return busy.released
}

// Outwait reports whether err was a busy key's, which is now worth trying again. The caller must hold no lock.
func Outwait(err error) bool {
	released := Released(err)
	if released != nil {
		<-released
	}
	return released != nil
}
