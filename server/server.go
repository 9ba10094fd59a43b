// Package server starts a cairn, wires its parts together, and stops it. The parts are the packages
// below this one, which docs/architecture.md introduces.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"cairn/conf"
	"cairn/server/client"
	"cairn/server/commands"
	"cairn/server/commands/transfer"
	"cairn/server/executor"
	"cairn/server/importer"
	"cairn/server/lifetime"
	"cairn/server/role"
	"cairn/server/saves"
	"cairn/server/script"
	"cairn/server/status"
	"cairn/server/transport"
	"cairn/storage"
	"cairn/ttl"
)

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
	config      *conf.Live
	log         *slog.Logger
	life        *lifetime.Lifetime
	onConfigure func(*conf.Config)

	store    *storage.Store
	executor *executor.Executor
	door     *client.Door
	network  transport.Network
	role     role.Role
	saves    saves.Saver
	status   status.Reporter
	scripts  script.Cache
	peers    transfer.Peers

	err error // Why it stopped. Set before life.Stopped is closed.
}

// Start opens the data directory and begins to serve. If it imports Redis's files, it returns only after that.
func Start(options Options) (*Server, error) {
	config, err := client.FitMaxClients(options.Config, options.Log)
	if err != nil {
		return nil, err
	}
	s := &Server{config: conf.NewLive(config), log: options.Log, life: lifetime.Begin(), onConfigure: options.OnConfigure}
	table := commands.NewTable(commands.Parts{Settings: settings{s}, Status: &s.status, Saves: &s.saves, Role: &s.role, Scripts: &s.scripts, Peers: &s.peers})
	if s.executor, err = executor.New(table, s.config, s.log, s.life); err != nil {
		return nil, err
	}
	s.network = transport.Network{Config: s.config, Log: s.log, Life: s.life, Replies: &s.executor.Replies, Loading: &s.executor.Loading}
	s.status = status.Reporter{Executor: s.executor, Network: &s.network, Role: &s.role, Saves: &s.saves, Scripts: &s.scripts, MigrateSockets: s.peers.Count}

	found, err := s.openStore(options)
	if err != nil {
		return nil, err
	}
	s.door = client.NewDoor(s.executor, &s.network)
	s.configureData(nil, config)
	s.status.Start()
	if err := s.role.Start(s.executor, &s.network, found.firstStart); err != nil {
		return nil, cmp.Or(err, s.store.Close())
	}
	if found.toImport == "" {
		s.takeUpData(config, found)
	}
	if err := s.listen(); err != nil {
		err = cmp.Or(err, s.role.StopCluster())
		s.executor.Node.Close()
		return nil, cmp.Or(err, s.store.Close())
	}
	s.life.Tasks.Go(s.door.Watch)
	if found.toImport != "" {
		if err := s.importAtStart(options.Starting, found.toImport); err != nil {
			s.life.Stop()
			s.supervise()
			return nil, errors.Join(err, s.err)
		}
		s.takeUpData(config, found)
		s.log.Info(transport.ReadyMessage)
	}
	s.life.Tasks.Go(func() { ttl.Run(s.life.Stopping, s.store, s.log, s.superviseSweep) })
	s.life.Tasks.Go(s.tick)
	go s.supervise()
	return s, nil
}

// directory is what a start has found there.
type directory struct {
	firstStart bool      // It had no data.
	lastUsed   time.Time // Of its data, or zero.
	toImport   string    // The path of what Redis has left, or "".
}

// openStore leaves the store unfinished, and the server loading, if there is something to import.
func (s *Server) openStore(options Options) (found directory, err error) {
	config := s.config.Load()
	store := storage.Options{
		Dir: config.Dir, Databases: config.Databases, Mode: StoreMode(config), Format: storage.Format(config.StorageFormat),
		Settings: storeSettings(config), Upkeep: storage.NoUpkeep, OnCommit: s.executor.Committed, Log: s.log, FS: options.FS, Now: options.Now,
	}
	found = directory{firstStart: !storage.HasData(store), lastUsed: importer.LastUseOf(store)}
	if found.firstStart {
		if found.toImport, err = importer.ForFirstStart(config, s.log); err != nil {
			return found, err
		}
	}
	store.Unfinished, store.HasCopyElsewhere = found.toImport != "", role.HasCopyElsewhere(config, store)
	if s.store, err = storage.Open(store); err != nil {
		return found, err
	}
	if !s.store.IsUnfinished() { // It may stand in for damaged data.
		found.toImport = ""
	}
	s.executor.UseStore(s.store)
	s.executor.Loading.Store(found.toImport != "")
	s.saves.Sources = saves.Sources{Store: s.store, Config: s.config, Log: s.log, Life: s.life, Changes: &s.executor.Stats.Changes}
	return found, nil
}

// takeUpData comes once the store has its data, and lets every command run.
func (s *Server) takeUpData(config *conf.Config, found directory) {
	s.saves.Start(importer.OwnSnapshot(config, found.toImport), found.lastUsed)
	importer.WarnOfLateAOF(config, s.store, found.lastUsed, s.log)
	s.role.Join()
	s.executor.Loading.Store(false)
}

// listen opens every socket, or none.
func (s *Server) listen() error {
	s.config.Changing.Lock()
	defer s.config.Changing.Unlock()
	if err := s.status.ServeMetrics(s.config.Load()); err != nil {
		return err
	}
	err := s.network.Listen(s.config.Load())
	if err != nil {
		s.status.StopMetrics()
	}
	return err
}

func (s *Server) stopListening() {
	s.config.Changing.Lock()
	defer s.config.Changing.Unlock()
	s.status.StopMetrics()
	s.network.Close()
}

// superviseSweep runs and times one round of the sweeper, unless clients are paused.
func (s *Server) superviseSweep(round func()) {
	s.executor.Pause.Sweep(func() {
		start := time.Now()
		round()
		s.executor.Stats.Latency.Note("expire-cycle", time.Since(start), s.config.Load())
	})
}

// tick does what is due once a second.
func (s *Server) tick() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-s.life.Stopping.Done():
			return
		case <-ticker.C:
			s.status.SampleGauges()
			s.saves.SaveIfDue()
		}
	}
}

// Shutdown asks the server to stop. Wait tells when it has.
func (s *Server) Shutdown() { s.life.Stop() }

// Wait returns once the server has stopped, with an error unless it did so cleanly.
func (s *Server) Wait() error {
	<-s.life.Stopped
	return s.err
}

func (s *Server) supervise() {
	defer close(s.life.Stopped)
	select {
	case <-s.life.Stopping.Done():
		s.log.Info("shutting down")
	case <-s.store.Failed():
		// Memory is now ahead of the disk for good. A restart recovers from the log.
		s.err = s.store.Err()
		s.log.Error("stopping, since writes can no longer be made durable", "error", s.err)
		s.life.Stop()
	}
	s.store.StopWaitingForSpace()
	s.stopListening()
	s.role.DrainReplicas()
	s.err = cmp.Or(s.err, s.role.StopCluster())
	s.executor.Sessions.InterruptAll()
	s.life.Tasks.Wait()
	s.executor.Node.Close()
	s.err = cmp.Or(s.err, s.saves.SaveAfterStop(), s.store.Close())
}
