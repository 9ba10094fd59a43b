// Package waiting holds the clients that a blocking command has made wait, in a queue for each key.
//
// A commit marks a queue as ready. Whoever committed then runs the waiting
// commands again, in order, before its own next command, as Redis would.
package waiting

import (
	"container/list"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage"
	"cairn/types/event"
	"cairn/types/kinds"
)

// Table is a server's waiters. The zero value is ready for use.
type Table struct {
	count    atomic.Int64
	anyReady atomic.Bool
	serving  sync.Mutex

	mu     sync.Mutex // Taken last, also under key locks.
	queues map[dbKey]*queue
	ready  []*queue
	wakers map[int64]bool // The clients that have marked a queue since none was ready.
}

type dbKey struct {
	db   int
	name string
}

type queue struct {
	key         dbKey
	waiters     list.List
	onAnyChange int  // How many of them want to hear of the key's deletion too.
	ready       bool // In Table.ready.
	inTurn      bool // Being served.
}

type place struct {
	queue   *queue
	element *list.Element
}

// Count is how many clients wait.
func (t *Table) Count() int64 { return t.count.Load() }

// CountKeys counts the keys that are waited for, and those of them whose deletion is waited for too.
func (t *Table) CountKeys() (keys, onAnyChange int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, q := range t.queues {
		onAnyChange += int64(min(1, q.onAnyChange))
	}
	return int64(len(t.queues)), onAnyChange
}

func (t *Table) add(w *Waiter, db int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues, t.wakers = map[dbKey]*queue{}, map[int64]bool{}
	}
	for _, name := range w.Keys {
		key := dbKey{db, string(name)}
		q := t.queues[key]
		if q == nil {
			q = &queue{key: key}
			t.queues[key] = q
		} else if q.waiters.Back().Value == w {
			continue
		}
		if w.OnAnyChange {
			q.onAnyChange++
		}
		w.places = append(w.places, place{q, q.waiters.PushBack(w)})
	}
	t.count.Add(1)
}

func (t *Table) remove(w *Waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range w.places {
		if w.OnAnyChange {
			p.queue.onAnyChange--
		}
		p.queue.waiters.Remove(p.element)
		if p.queue.waiters.Len() == 0 {
			delete(t.queues, p.queue.key)
		}
	}
	t.count.Add(-1)
}

// Signal marks the queues of a commit's keys as ready, and reports whether there were any.
func (t *Table) Signal(commit storage.Commit) (marked bool) {
	if t.count.Load() == 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	mark := func(q *queue) {
		if q == nil {
			return
		}
		t.wakers[commit.Origin] = true
		if !q.ready {
			q.ready, t.ready, marked = true, append(t.ready, q), true
			t.anyReady.Store(true)
		}
	}
	for _, e := range commit.Events {
		if !kinds.OfEvent(e).Is(event.WakesNobody) {
			mark(t.queues[dbKey{e.DB, string(e.Key())}])
		}
	}
	if len(commit.Rebound) > 0 {
		for key, q := range t.queues {
			if slices.Contains(commit.Rebound, key.db) {
				mark(q)
			}
		}
	}
	return marked
}

// WokenBy reports whether a client has waiters to serve. Others keep out of it,
// since serving may have to wait for a key that a long command holds.
func (t *Table) WokenBy(clientID int64) bool {
	if !t.anyReady.Load() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.wakers[clientID]
}

// Pending reports whether clients that wait for one of the keys have yet to be served.
func (t *Table) Pending(db int, keys [][]byte) bool {
	if !t.anyReady.Load() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(keys, func(name []byte) bool {
		q := t.queues[dbKey{db, string(name)}]
		return q != nil && (q.ready || q.inTurn)
	})
}

// Serve returns once every queue that was ready has had its turn. The caller must hold no lock.
func (t *Table) Serve() {
	t.serving.Lock()
	defer t.serving.Unlock()
	for q := t.nextTurn(nil); q != nil; q = t.nextTurn(q) {
		for passed := (*list.Element)(nil); ; {
			next, onAnyChange := t.firstUntried(q, passed)
			if next == nil {
				break
			}
			err := next.Value.(*Waiter).try(q.key.name)
			if errors.Is(err, ErrKeyMissing) && !onAnyChange {
				break
			}
			if err != nil {
				passed = next
			}
		}
	}
}

// nextTurn ends the turn of one queue, which may be nil, and begins the next.
func (t *Table) nextTurn(done *queue) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if done != nil {
		done.inTurn = false
	}
	if len(t.ready) == 0 {
		t.anyReady.Store(false)
		clear(t.wakers)
		return nil
	}
	q := t.ready[0]
	q.ready, q.inTurn, t.ready = false, true, t.ready[1:]
	return q
}

// firstUntried returns the first waiter after the one at passed, which may be nil.
// If that one has left meanwhile, it starts over.
func (t *Table) firstUntried(q *queue, passed *list.Element) (next *list.Element, onAnyChange bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if passed == nil || passed.Next() == nil && passed != q.waiters.Back() {
		return q.waiters.Front(), q.onAnyChange > 0
	}
	return passed.Next(), q.onAnyChange > 0
}
