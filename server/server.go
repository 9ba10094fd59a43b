// Package server speaks Redis's protocol: connections, dispatch, the command
// table and its handlers.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/replication/cluster"
	"cairn/server/reply"
	"cairn/storage"
	"cairn/ttl"
)

// Version is cairn's own. A release build sets it through the linker.
var Version = "0.1.0"

// redisVersion is the Redis whose behaviour cairn has. Clients choose features by it.
const redisVersion = "8.8.0"

// Options configures Start.
type Options struct {
	Config *conf.Config
	Log    *slog.Logger
	// OnConfigure, if set, is given the settings at the start and after each
	// change. It is for state of the whole process, which a Server leaves alone.
	OnConfigure func(*conf.Config)
	// Starting, if set, interrupts an import at the start when it ends.
	Starting context.Context
	// FS and Now replace the disk and the clock, for tests.
	FS  storage.FS
	Now func() time.Time
}

// Server is a running cairn.
type Server struct {
	config  atomic.Pointer[conf.Config]
	log     *slog.Logger
	store   *storage.Store
	started time.Time
	stats   stats

	configMu     sync.Mutex // Orders changes of config, and guards the listeners.
	onConfigure  func(*conf.Config)
	tcpListeners []net.Listener
	unixListener net.Listener

	access      accessControl
	eviction    eviction
	messaging   messaging
	migrations  migrations
	operations  operations
	replication replicationState
	saves       saves
	scripting   scripting
	watches     watchTable
	waiters     waiterTable

	cluster    *cluster.Node // Nil outside cluster mode.
	busPort    int
	clusterErr atomic.Pointer[error] // Why the node could not go on.

	clients clientSet
	cursors cursorTable
	replies reply.Budget
	calls   sync.Pool // Of *call. A connection holds one only while it has work.

	stopping context.Context
	stop     context.CancelFunc
	tasks    sync.WaitGroup
	stopped  chan struct{}
	err      error // Why it stopped. Set before stopped is closed.
}

// Start opens the data directory and begins to serve.
func Start(options Options) (*Server, error) {
	config := options.Config
	s := &Server{log: options.Log, onConfigure: options.OnConfigure, started: time.Now(), stats: newStats(), stopped: make(chan struct{})}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.calls.New = func() any { return newCall(s) }

	config, err := s.fitMaxClients(config)
	if err != nil {
		return nil, err
	}
	if err := s.startAccess(config); err != nil {
		return nil, err
	}
	storeOptions := storage.Options{
		Dir: config.Dir, Databases: config.Databases, Mode: StoreMode(config), Settings: storeSettings(config),
		Upkeep: storage.NoUpkeep, OnCommit: s.committed, Log: s.log, FS: options.FS, Now: options.Now,
	}
	lastUsed := lastUseOf(storeOptions)
	s.replication.firstStart = !storage.HasData(storeOptions)
	if err := s.importAtFirstStart(cmp.Or(options.Starting, s.stopping), config, storeOptions); err != nil {
		return nil, err
	}
	storeOptions.HasCopyElsewhere = hasCopyElsewhere(config, storeOptions)
	if s.store, err = storage.Open(storeOptions); err != nil {
		return nil, err
	}
	s.warnOfLateSources(config, lastUsed)
	s.removeUnfinishedSaves(config)
	s.replies.Dir = s.store.ScratchDir()
	s.configure(config)
	s.prepareEviction()
	if err := s.startRoles(config); err != nil {
		return nil, cmp.Or(err, s.store.Close())
	}
	if err := s.listen(config); err != nil {
		err = cmp.Or(err, s.stopCluster())
		s.replication.node.Close()
		return nil, cmp.Or(err, s.store.Close())
	}
	s.tasks.Go(func() { ttl.Run(s.stopping, s.store, s.log, s.superviseSweep) })
	s.measureMemory()
	s.tasks.Go(s.tick)
	s.tasks.Go(s.evictClients)
	go s.supervise()
	return s, nil
}

// committed hears of every transaction that wrote, while its keys are locked.
func (s *Server) committed(commit storage.Commit) {
	s.watches.touch(commit)
	s.migrations.busy.touch(commit)
	s.announce(commit)
	s.publishToCluster(commit)
	if s.waiters.signal(commit) && commit.Origin == 0 {
		s.tasks.Go(s.serveWaiters) // No client's goroutine will.
	}
	s.stats.countCommit(commit)
}

// tick does what is due once a second.
func (s *Server) tick() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-s.stopping.Done():
			return
		case <-ticker.C:
			s.closeIdleClients()
			s.sampleGauges()
			s.saveIfDue()
		}
	}
}

// Shutdown asks the server to stop. Wait tells when it has.
func (s *Server) Shutdown() { s.stop() }

// Wait returns once the server has stopped, with an error unless it did so cleanly.
func (s *Server) Wait() error {
	<-s.stopped
	return s.err
}

func (s *Server) supervise() {
	defer close(s.stopped)
	select {
	case <-s.stopping.Done():
		s.log.Info("shutting down")
	case <-s.store.Failed():
		// Memory is now ahead of the disk for good. A restart recovers from the log.
		s.err = s.store.Err()
		s.log.Error("stopping, since writes can no longer be made durable", "error", s.err)
		s.stop()
	}
	s.store.StopWaitingForSpace()
	s.stopListening()
	s.drainReplicas()
	s.err = cmp.Or(s.err, s.stopCluster())
	s.clients.interruptAll()
	s.tasks.Wait()
	s.replication.node.Close()
	s.err = cmp.Or(s.err, s.saveAfterStop(), s.store.Close())
}

// uptime is the server's monotonic clock.
func (s *Server) uptime() time.Duration { return time.Since(s.started) }
