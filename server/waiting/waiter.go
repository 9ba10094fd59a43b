package waiting

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"cairn/server/command"
	"cairn/server/lifetime"
	"cairn/server/reply"
	"cairn/storage"
)

// These say why a waiter that was tried goes on waiting.
var (
	ErrStillBlocked = errors.New("there is still nothing to give")
	ErrKeyMissing   = errors.New("the key does not exist")
)

// Owner is the client that waits. Its methods are called on any goroutine, one at a time.
type Owner interface {
	// Retry runs the command again, because key has changed. It fails only with ErrStillBlocked or ErrKeyMissing.
	Retry(w *Waiter, key string) (Outcome, error)
	// GiveUp returns the outcome of a wait that ends with an error, or for nil with a timeout.
	GiveUp(w *Waiter, err error) Outcome
	// Wake says that the wait has ended.
	Wake()
}

// Outcome is how a wait has ended.
type Outcome struct {
	Reply *reply.Writer // Nil for a timeout.
	After storage.Position
}

// Waiter is a blocked client's command. It owns the bytes of its keys and arguments.
type Waiter struct {
	command.Wait
	Spec    *command.Spec
	Elapsed time.Duration // How long the command ran before it blocked.
	Owner   Owner

	table  *Table
	places []place // Guarded by table.mu.

	mu        sync.Mutex // Held while the command is tried.
	timeout   *time.Timer
	stopUntil context.CancelFunc
	outcome   Outcome
	ended     atomic.Bool
}

// Begin starts a wait, and stores the waiter in slot, where others may find and cancel it.
// It needs the keys' locks, so that no write falls between the look and the wait.
func (t *Table) Begin(w *Waiter, db int, slot *atomic.Pointer[Waiter], life *lifetime.Lifetime) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.table = t
	slot.Store(w)
	t.add(w, db)
	if w.Timeout > 0 {
		w.timeout = time.AfterFunc(w.Timeout, func() { w.Cancel(nil) })
	}
	if w.RetryEvery > 0 {
		w.retryLater()
	}
	if w.Until != nil {
		var waiting context.Context
		waiting, w.stopUntil = context.WithCancel(life.Stopping)
		life.Tasks.Go(func() {
			if w.Until(waiting) {
				w.Cancel(nil)
			}
		})
	}
}

func (w *Waiter) retryLater() {
	time.AfterFunc(w.RetryEvery, func() {
		if w.try(string(w.Keys[0])) != nil {
			w.retryLater()
		} else {
			w.table.Serve() // Whoever commits does.
		}
	})
}

// try runs the command on the caller's goroutine. It returns nil if the wait has ended.
func (w *Waiter) try(key string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended.Load() {
		return nil
	}
	outcome, err := w.Owner.Retry(w, key)
	if err == nil {
		w.end(outcome)
	}
	return err
}

// Cancel ends the wait with an error, or with nil as a timeout does. It reports
// false if the wait had ended already.
func (w *Waiter) Cancel(err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended.Load() {
		return false
	}
	w.end(w.Owner.GiveUp(w, err))
	return true
}

// end needs w.mu.
func (w *Waiter) end(outcome Outcome) {
	if w.timeout != nil {
		w.timeout.Stop()
	}
	if w.stopUntil != nil {
		w.stopUntil()
	}
	w.table.remove(w)
	w.outcome = outcome
	w.ended.Store(true)
	w.Owner.Wake()
}

// Ended reports whether the wait is over.
func (w *Waiter) Ended() bool { return w.ended.Load() }

// Outcome may be asked once the wait has ended.
func (w *Waiter) Outcome() Outcome { return w.outcome }
