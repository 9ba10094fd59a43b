// Package feed serves replicas that are Redis or Valkey, and tools that pose as such: it answers SYNC and PSYNC
// with a snapshot, and then sends the echoes of all transactions.
//
// Those replicas are apart from cairn's own. No reply waits for them, and neither Sentinel nor a cluster hears of them.
package feed

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"cairn/server/executor"
	"cairn/storage/echo"
)

const (
	// maxBehindBytes of commands are kept on disk for a replica that is connected but slow.
	maxBehindBytes = 16 << 30
	// firstOffset is not 0, which a replica acknowledges when it has nothing, and which RedisShake never does.
	firstOffset    = 1
	upkeepInterval = 250 * time.Millisecond
)

var (
	errUnused   = errors.New("no replica has come for repl-backlog-ttl")
	errStopping = errors.New("the server is stopping")
)

// Feeds is all such replicas of one server. It does no work while there are none.
type Feeds struct {
	executor *executor.Executor
	running  context.Context

	fullSyncs, resumes, failedResumes, sentBytes atomic.Int64

	starting sync.Mutex // Held while a history begins, or ends for lack of replicas.
	mu       sync.Mutex
	history  *history // The latest, or nil.
	links    []*link
	untilAck context.Context // Ends at the next acknowledgement. It is nil while nobody waits.
	noteAck  context.CancelFunc
}

// history is one unbroken stream of commands.
type history struct {
	id      string
	backlog *echo.Backlog
	// earlier names the history of the Redis that this one took over from, and where that ended.
	earlier Place

	// Feeds.mu guards the rest.
	users     int
	idleSince time.Time
	resumable bool // Whether a replica has been told its id.
}

// Place is an offset in a history.
type Place struct {
	ID     string
	Offset int64
}

// New returns the feeds of a server. They end with running.
func New(running context.Context, e *executor.Executor) *Feeds {
	return &Feeds{executor: e, running: running}
}

// Continue begins a history that goes on from a Redis's, so that this Redis can resume as a replica.
// The data must be exactly that of the place, and must not change during the call.
func (f *Feeds) Continue(from Place) error {
	h, err := f.join(from)
	if err == nil {
		f.leave(h, true)
	}
	return err
}

// join returns the history, which lasts at least until leave. If there is none, it begins one.
func (f *Feeds) join(earlier Place) (*history, error) {
	f.starting.Lock()
	defer f.starting.Unlock()
	h := f.current()
	if h == nil {
		store := f.executor.Store
		first := cmp.Or(earlier.Offset, firstOffset)
		h = &history{id: newID(store), backlog: echo.NewBacklog(store.ScratchDir(), first), earlier: earlier}
		if err := store.StartEcho(h.backlog); err != nil {
			return nil, err
		}
		f.executor.Life.Tasks.Go(func() { f.keep(h) })
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.history = h
	h.users++
	return h, nil
}

func (f *Feeds) leave(h *history, mayReturn bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	h.users--
	h.idleSince, h.resumable = time.Now(), h.resumable || mayReturn
}

// current returns nil if there is no history, or it has ended.
func (f *Feeds) current() *history {
	f.mu.Lock()
	defer f.mu.Unlock()
	if h := f.history; h != nil && h.backlog.Err() == nil {
		return h
	}
	return nil
}

// keep pings the replicas and bounds the backlog, until the history ends.
func (f *Feeds) keep(h *history) {
	store, ticker, pinged := f.executor.Store, time.NewTicker(upkeepInterval), time.Now()
	defer ticker.Stop()
	defer store.StopEcho(h.backlog, errStopping)
	for h.backlog.Err() == nil {
		select {
		case <-f.running.Done():
			return
		case <-ticker.C:
		}
		config := f.executor.Config.Load()
		if store.AdmitGrowth() == nil {
			h.backlog.Trim(config.ReplBacklogSize, maxBehindBytes)
		} else { // The data needs the disk.
			h.backlog.Trim(0, 0)
		}
		if f.endIfUnused(h, config.Replication.BacklogSeconds) {
			pinged = time.Now()
		} else if time.Since(pinged) >= config.Replication.PingPeriod {
			h.backlog.Say("PING")
			pinged = time.Now()
		}
	}
}

// endIfUnused reports whether a history has no replica, and ends it if none is expected back.
func (f *Feeds) endIfUnused(h *history, seconds int64) (unused bool) {
	f.starting.Lock()
	defer f.starting.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	if h.users == 0 && (!h.resumable || seconds > 0 && int64(time.Since(h.idleSince).Seconds()) >= seconds) {
		f.executor.Store.StopEcho(h.backlog, errUnused)
	}
	return h.users == 0
}
