// Package executor runs commands: those of clients, of scripts, of an AOF and of a Redis that is followed.
//
// A command is looked up, passes the checks in admission.go, and runs in a transaction of its own or as
// a step of a larger one. After each commit the executor tells watchers, subscribers and blocked clients.
package executor

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/replication"
	"cairn/server/access"
	"cairn/server/command"
	"cairn/server/cursor"
	"cairn/server/lifetime"
	"cairn/server/migrate"
	"cairn/server/monitor"
	"cairn/server/notify"
	"cairn/server/pause"
	"cairn/server/pubsub"
	"cairn/server/reply"
	"cairn/server/routing"
	"cairn/server/script"
	"cairn/server/session"
	"cairn/server/stats"
	"cairn/server/tracking"
	"cairn/server/version"
	"cairn/server/waiting"
	"cairn/server/watch"
	"cairn/storage"
)

// scriptStopGrace is how long scripts may go on once the server is shutting down.
const scriptStopGrace = 250 * time.Millisecond

// Executor holds what the commands of one store share.
type Executor struct {
	Table  *command.Table
	Config *conf.Live
	Log    *slog.Logger
	Life   *lifetime.Lifetime

	// UseStore sets these.
	Store *storage.Store
	Pause *pause.Gate
	// Node is nil where commands are only replayed, and Router is nil outside cluster mode.
	// Both are set before the first client comes.
	Node   *replication.Node
	Router *routing.Router
	// Loading is set while the first start imports Redis's files. Once it is unset, it stays so.
	Loading atomic.Bool

	Access   *access.Control
	Stats    *stats.Stats
	Sessions session.Set
	Replies  reply.Budget
	Scripts  script.Engine
	Hub      pubsub.Hub
	Tracking tracking.Table
	Watches  watch.Table
	Waiters  waiting.Table
	Monitors monitor.Set
	Busy     migrate.BusyKeys

	notifier notify.Notifier
	cursors  cursor.Table
	checks   admission
	calls    sync.Pool  // Of *Call. A connection holds one only while it has work.
	leaving  sync.Mutex // Held while shard channels are taken from a client.
}

// New returns an executor for the rows of table, which it renames as the settings say. It runs nothing before UseStore.
func New(table *command.Table, config *conf.Live, log *slog.Logger, life *lifetime.Lifetime) (*Executor, error) {
	users, problems := access.New(table, config.Load())
	if err := errors.Join(append(problems, access.RenameCommands(table, config.Load().Renames)...)...); err != nil {
		return nil, err
	}
	e := &Executor{Table: table, Config: config, Log: log, Life: life, Access: users, Stats: stats.New(table)}
	e.checks = newAdmission(config.Load().Cluster.Enabled)
	e.calls.New = func() any { return e.newCall() }
	e.Scripts.Options = script.Options{Config: config.Load, Log: log, Replies: &e.Replies, RedisVersion: version.Redis}
	context.AfterFunc(life.Stopping, func() { time.AfterFunc(scriptStopGrace, e.Scripts.Close) })
	e.Tracking.Find = func(id int64) tracking.Receiver {
		if found := e.Sessions.Find(id); found != nil {
			return found
		}
		return nil
	}
	return e, nil
}

// UseStore gives the executor its data. For clients to hear of commits, the store's OnCommit must be Committed.
func (e *Executor) UseStore(store *storage.Store) {
	e.Store, e.Pause = store, pause.New(store, &e.Sessions, e.Life)
	e.Replies.Dir = store.ScratchDir()
	e.Configure(e.Config.Load())
}

// Configure follows each change of the settings.
func (e *Executor) Configure(config *conf.Config) {
	e.Store.NoteParts(notify.NeedsParts(config.NotifiedEvents))
	e.Tracking.SetLimits(config.MaxTrackedKeys, config.MaxMemory/16)
	e.Replies.Limit.Store(config.MaxMemory / 16)
}

// Committed hears of every transaction that wrote or published, while its keys are locked.
func (e *Executor) Committed(commit storage.Commit) {
	e.Watches.Touch(commit)
	e.Busy.Touch(commit)
	e.Tracking.Invalidate(commit)
	e.notifier.Announce(&e.Hub, commit, e.Config.Load().NotifiedEvents)
	if len(commit.Messages) > 0 && commit.Origin != 0 {
		e.publishToCluster(commit)
	}
	if e.Waiters.Signal(commit) && commit.Origin == 0 {
		e.Life.Tasks.Go(e.Waiters.Serve) // No client's goroutine will.
	}
	e.Stats.CountCommit(commit)
}

// EndTransaction leaves a client's MULTI, and forgets its watched keys.
func (e *Executor) EndTransaction(s *session.Session) {
	e.Watches.Forget(&s.Watcher)
	s.Queue.Close()
}

// Release gives up everything that a client holds in the server, for RESET and at its end.
func (e *Executor) Release(s *session.Session) {
	if w := s.Waiter.Swap(nil); w != nil {
		w.Cancel(nil)
		if unsent := w.Outcome().Reply; unsent != nil {
			unsent.Recycle()
		}
	}
	if s.Postponed != nil {
		e.Pause.Forget(s)
	}
	e.EndTransaction(s)
	e.Hub.UnsubscribeAll(&s.Subscriber)
	e.Tracking.Disable(&s.Tracker)
	e.Monitors.Remove(s)
	s.ReleaseAttachments()
	s.RepliesOff, s.RepliesToSkip, s.NoEvict, s.NoTouch, s.Routing.Asking = false, 0, false, false, false
	s.Routing.ReadOnly.Store(false)
}

// BlockedClients counts those in a blocking command or a pause.
func (e *Executor) BlockedClients() int64 { return e.Waiters.Count() + e.Pause.Held() }
