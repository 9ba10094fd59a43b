package server

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cairn/server/importer"
	"cairn/storage"
)

const importLogInterval = 5 * time.Second

// importAtStart fills the store, which is unfinished, from Redis's files at path. Clients are answered meanwhile.
// It ends early with interruption, which may be nil, or when the server is told to stop.
func (s *Server) importAtStart(interruption context.Context, path string) error {
	defer context.AfterFunc(cmp.Or(interruption, s.life.Stopping), s.life.Stop)()
	config, progress := s.config.Load(), &s.status.Import
	s.log.Info("importing", "from", path)
	began, logged := time.Now(), time.Now()
	options := importer.Options{
		LoadTruncated: config.Snapshots.AOFLoadTruncated, LeaveOut: config.Snapshots.LeaveOutUnsupported, ListDir: config.Dir,
		Renames: config.Renames,
		Progress: func(done, total int64) {
			progress.TotalBytes.Store(total)
			progress.DoneBytes.Store(done)
			if time.Since(logged) >= importLogInterval {
				logged = time.Now()
				s.log.Info("importing", "bytes", done, "of", total)
			}
		},
	}
	var found importer.Imported
	err := s.store.Replace(s.life.Stopping, func(side storage.Options) (err error) {
		options.Store = side
		options.Store.MemoryBytes = config.MaxMemory // The store that it replaces is empty, and needs no share.
		found, err = importer.Import(s.life.Stopping, path, options)
		return err
	})
	if err == nil {
		err = s.store.Finish()
	}
	if err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	progress.Keys.Store(found.Keys)
	progress.Dropped.Store(found.Dropped)
	s.log.Info("imported", "keys", found.Keys, "dropped", found.Dropped, "libraries", found.Libraries,
		"commands", found.Commands, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
