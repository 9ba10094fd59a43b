package storage

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/wal"
)

// Notes are small files in the store's folder about this copy of the data. They
// are neither replicated nor backed up, and outlast Replace.

// StampNote vouches for the data beside it, so it is removed whenever a folder is begun anew.
const StampNote = "STAMP"

// Note returns a note's text, or "" if there is none.
func (s *Store) Note(name string) (string, error) { return s.dir.note(name) }

// ReadNote is Note for a store that is not open.
func ReadNote(options Options, name string) (string, error) {
	d := directoryIn(options.withDefaults().FS, options.Dir)
	return d.note(name)
}

func (d *directory) note(name string) (string, error) {
	file, err := d.fs.Open(d.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	text, err := io.ReadAll(file)
	return string(text), cmp.Or(err, file.Close())
}

// SetNote replaces a note, whole and durably.
func (s *Store) SetNote(name, text string) error { return s.dir.writeFile(name, text) }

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
	path = s.dir.path(name)
	file, err := s.dir.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, log)
	return path, cmp.Or(err, file.Sync(), file.Close(), wal.SyncDir(s.dir.fs, s.dir.root))
}
