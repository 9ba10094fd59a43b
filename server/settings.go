package server

import (
	"slices"
	"strings"

	"cairn/conf"
	"cairn/server/client"
	"cairn/storage"
)

// settings is the server as CONFIG sees it.
type settings struct{ *Server }

func (s settings) Reconfigure(changes []conf.Pair, privileged bool) error {
	s.config.Changing.Lock()
	defer s.config.Changing.Unlock()
	previous := s.config.Load()
	next, err := previous.WithRights(privileged, changes...)
	if err != nil {
		return err
	}
	if err := client.CheckMaxClients(previous, next); err != nil {
		return err
	}
	if err := s.status.MoveMetrics(previous, next); err != nil {
		return err
	}
	if err := s.network.Relisten(previous, next, changes); err != nil {
		_ = s.status.MoveMetrics(next, previous) // It logs its own failure.
		return err
	}
	s.executor.Access.Reconfigure(previous, next)
	s.config.Store(next)
	s.configureData(previous.Ignored(), next)
	s.role.Configure(next)
	return nil
}

func (s settings) ResetStats() {
	s.executor.Stats.Reset()
	s.executor.Access.Denials.ResetCounts()
	s.executor.Node.ResetCounts()
	s.role.Feeds().ResetCounts()
	s.network.ResetCounts()
	s.scripts.ResetEvictions()
}

// configureData passes settings on to the parts that exist before the role is started.
// It logs the settings that have no effect, except those already logged.
func (s *Server) configureData(logged []string, config *conf.Config) {
	ignored := slices.DeleteFunc(config.Ignored(), func(name string) bool { return slices.Contains(logged, name) })
	if len(ignored) > 0 {
		s.log.Info("accepted settings that have no effect in cairn", "names", strings.Join(ignored, " "))
	}
	if s.onConfigure != nil {
		s.onConfigure(config)
	}
	s.store.Configure(storeSettings(config))
	s.store.SetScrubInterval(config.ScrubInterval)
	s.executor.Configure(config)
	s.door.Configure(config)
}

// StoreMode is the mode of the data that a server with these settings keeps.
func StoreMode(config *conf.Config) storage.Mode {
	if config.Cluster.Enabled {
		return storage.Cluster
	}
	return storage.Standalone
}

func storeSettings(config *conf.Config) storage.Settings {
	return storage.Settings{
		MemoryBytes: config.MaxMemory, BacklogBytes: config.ReplBacklogSize, RelaxedSync: config.RelaxedSync,
		UnlinksExpired: config.Replication.UnlinksExpired,
	}
}
