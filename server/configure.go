package server

import (
	"slices"
	"strings"

	"cairn/conf"
	"cairn/storage"
)

// configure publishes settings, at the start and after CONFIG SET.
func (s *Server) configure(config *conf.Config) {
	ignored := config.Ignored()
	if previous := s.config.Swap(config); previous != nil {
		logged := previous.Ignored()
		ignored = slices.DeleteFunc(ignored, func(name string) bool { return slices.Contains(logged, name) })
	}
	if len(ignored) > 0 {
		s.log.Info("accepted settings that have no effect in cairn", "names", strings.Join(ignored, " "))
	}
	if s.onConfigure != nil {
		s.onConfigure(config)
	}
	s.store.Configure(storeSettings(config))
	s.store.SetScrubInterval(config.ScrubInterval)
	s.configureMessaging(config)
	s.configureReplication(config)
	s.configureCluster(config)
	s.replies.Limit.Store(config.MaxMemory / 16)
	s.eviction.limit.Store(config.ClientMemoryBytes())
}

// reconfigure makes all of the changes, or none.
func (s *Server) reconfigure(changes []conf.Pair, privileged bool) error {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	previous := s.config.Load()
	next, err := previous.WithRights(privileged, changes...)
	if err != nil {
		return err
	}
	if err := checkMaxClients(previous, next); err != nil {
		return err
	}
	if err := s.moveMetrics(previous, next); err != nil {
		return err
	}
	if err := s.relisten(previous, next, changes); err != nil {
		_ = s.moveMetrics(next, previous) // It logs its own failure.
		return err
	}
	s.reconfigureAccess(previous, next)
	s.configure(next)
	return nil
}

// StoreMode is the mode of the data that a server with these settings keeps.
func StoreMode(config *conf.Config) storage.Mode {
	if config.Cluster.Enabled {
		return storage.Cluster
	}
	return storage.Standalone
}

func storeSettings(config *conf.Config) storage.Settings {
	return storage.Settings{MemoryBytes: config.MaxMemory, BacklogBytes: config.ReplBacklogSize, RelaxedSync: config.RelaxedSync}
}
