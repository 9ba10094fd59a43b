package storage

import (
	"cmp"
	"io"
	"math"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/datadir"
	"cairn/storage/disk"
	"cairn/storage/wal"
)

// Note returns a note's text, or "" if there is none.
func (s *Store) Note(name string) (string, error) { return s.dir.Note(name) }

// ReadNote is Note for a store that is not open.
func ReadNote(options Options, name string) (string, error) {
	d := datadir.In(options.withDefaults().FS, options.Dir)
	return d.Note(name)
}

// SetNote replaces a note, whole and durably.
func (s *Store) SetNote(name, text string) error { return s.dir.WriteFile(name, text) }

// SaveLog copies the records from a position on to a file in the store's folder,
// and returns its path. Nothing may be added to the log meanwhile.
func (s *Store) SaveLog(name string, from Position) (path string, err error) {
	if err := s.wal.Sync(math.MaxUint64); err != nil {
		return "", err
	}
	log, err := s.wal.NewReader(from)
	if err != nil {
		return "", err
	}
	defer log.Close()
	path = s.dir.Path(name)
	file, err := s.dir.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, log)
	return path, cmp.Or(err, file.Sync(), file.Close(), wal.SyncDir(s.dir.FS, s.dir.Root))
}

// Mirrored names a file anywhere, for which the store gives up ballast. One goroutine at a time may write it.
func (s *Store) Mirrored(path string) disk.MirroredFile { return s.disk.Mirrored(path) }

// NotePath is where a note lies.
func (s *Store) NotePath(name string) string { return s.dir.Path(name) }
