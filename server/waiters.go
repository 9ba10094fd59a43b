package server

import (
	"container/list"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage"
	"cairn/types"
)

func init() {
	addInfo("Clients", func(r *infoReport) {
		t := &r.server.waiters
		t.mu.Lock()
		defer t.mu.Unlock()
		var onAnyChange int64
		for _, q := range t.queues {
			onAnyChange += int64(min(1, q.onAnyChange))
		}
		r.number("total_blocking_keys", int64(len(t.queues)))
		r.number("total_blocking_keys_on_nokey", onAnyChange)
	})
}

// errOthersWait turns a blocking command back until earlier ones have had their turn.
var errOthersWait = errors.New("others have waited longer for the key")

// waiterTable holds the blocked clients, in a queue for each key.
//
// A commit marks a queue as ready. Whoever committed then runs the waiting
// commands again, in order, before its own next command, as Redis would.
type waiterTable struct {
	count    atomic.Int64
	anyReady atomic.Bool
	serving  sync.Mutex

	mu     sync.Mutex // Taken last, also under key locks.
	queues map[dbKey]*waitQueue
	ready  []*waitQueue
	wakers map[int64]bool // The clients that have marked a queue since none was ready.
}

type waitQueue struct {
	key         dbKey
	waiters     list.List
	onAnyChange int  // How many of them want to hear of the key's deletion too.
	ready       bool // In waiterTable.ready.
	inTurn      bool // Being served.
}

// add needs the keys' locks, so that no write falls between the look and the wait.
func (t *waiterTable) add(w *waiter, db int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues, t.wakers = map[dbKey]*waitQueue{}, map[int64]bool{}
	}
	for _, name := range w.keys {
		key := dbKey{db, string(name)}
		q := t.queues[key]
		if q == nil {
			q = &waitQueue{key: key}
			t.queues[key] = q
		} else if q.waiters.Back().Value == w {
			continue
		}
		if w.onAnyChange {
			q.onAnyChange++
		}
		w.places = append(w.places, place{q, q.waiters.PushBack(w)})
	}
	t.count.Add(1)
}

func (t *waiterTable) remove(w *waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range w.places {
		if w.onAnyChange {
			p.queue.onAnyChange--
		}
		if p.queue.waiters.Remove(p.element); p.queue.waiters.Len() == 0 {
			delete(t.queues, p.queue.key)
		}
	}
	t.count.Add(-1)
}

// signal marks the queues of a commit's keys, and reports whether there were any.
func (t *waiterTable) signal(commit storage.Commit) (marked bool) {
	if t.count.Load() == 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	mark := func(q *waitQueue) {
		if q == nil {
			return
		}
		if t.wakers[commit.Origin] = true; !q.ready {
			q.ready, t.ready, marked = true, append(t.ready, q), true
			t.anyReady.Store(true)
		}
	}
	for _, event := range commit.Events {
		if !types.IsQuiet(event.Name) { // Or each XACK would retry every blocked consumer.
			mark(t.queues[dbKey{event.DB, string(event.Key())}])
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

// wokenBy reports whether a client has waiters to serve. Others keep out of it,
// since serving may have to wait for a key that a long command holds.
func (t *waiterTable) wokenBy(clientID int64) bool {
	if !t.anyReady.Load() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.wakers[clientID]
}

// pending reports whether clients that wait for one of the keys have yet to be served.
func (t *waiterTable) pending(db int, keys [][]byte) bool {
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

// nextTurn ends the turn of one queue, which may be nil, and begins the next.
func (t *waiterTable) nextTurn(done *waitQueue) *waitQueue {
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
func (t *waiterTable) firstUntried(q *waitQueue, passed *list.Element) (next *list.Element, onAnyChange bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if passed == nil || passed.Next() == nil && passed != q.waiters.Back() {
		return q.waiters.Front(), q.onAnyChange > 0
	}
	return passed.Next(), q.onAnyChange > 0
}

// serveWaiters returns once every queue that was ready has had its turn.
func (s *Server) serveWaiters() {
	t := &s.waiters
	t.serving.Lock()
	defer t.serving.Unlock()
	for q := t.nextTurn(nil); q != nil; q = t.nextTurn(q) {
		for passed := (*list.Element)(nil); ; {
			next, onAnyChange := t.firstUntried(q, passed)
			if next == nil {
				break
			}
			err := next.Value.(*waiter).tryAgain(q.key.name)
			if errors.Is(err, errKeyMissing) && !onAnyChange {
				break
			}
			if err != nil {
				passed = next
			}
		}
	}
}
