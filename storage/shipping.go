package storage

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"cairn/storage/wal"
)

// LogReader follows the synced log. Until it is closed, the log is kept for it.
type LogReader = wal.Reader

var (
	// ErrLogTrimmed is returned for a position that the log no longer has.
	ErrLogTrimmed = wal.ErrTrimmed
	// ErrOtherHistory is returned for a place in a log that this one does not continue.
	ErrOtherHistory = errors.New("the log has another history")
)

// Place is a position within a history. Two stores at one place hold the same data.
type Place struct {
	History  string
	Position Position
}

// PlaceOf returns the place of a position of this store's log.
func (s *Store) PlaceOf(p Position) Place {
	place := Place{Position: p}
	for _, h := range s.Histories() {
		if h.Start < p {
			place.History = h.ID
		}
	}
	return place
}

// ReadLog follows the log from a place that PlaceOf or a Base gave, perhaps in
// an earlier run.
func (s *Store) ReadLog(from Place) (*LogReader, error) {
	if from.History == "" || from != s.PlaceOf(from.Position) || from.Position > s.wal.Synced() {
		return nil, ErrOtherHistory
	}
	return s.wal.NewReader(from.Position)
}

// Fingerprint is a digest of the log just before a synced position, or "" if that
// has been trimmed. Copies of a data directory share their history, so only this
// tells them apart once both have been written to.
func (s *Store) Fingerprint(p Position) (string, error) {
	const window = 1024
	length := min(p, window)
	digest := sha256.New()
	reader, err := s.wal.NewReader(p - length)
	if err == nil {
		defer reader.Close()
		_, err = io.CopyN(digest, reader, int64(length))
	}
	if errors.Is(err, ErrLogTrimmed) {
		return "", nil
	}
	return hex.EncodeToString(digest.Sum(nil)[:16]), err
}

// SyncLog makes everything committed so far durable, and so visible to readers
// of the log, also with RelaxedSync. It returns how far that is, and a time that
// no later record is before.
func (s *Store) SyncLog() (end Position, time int64, err error) {
	s.mu.Lock()
	s.catalog.time = max(s.catalog.time, s.Now())
	end, time = s.catalog.position, s.catalog.time
	s.mu.Unlock()
	return end, time, s.wal.Sync(end)
}

// Base is a copy of the tables at one place. Its files are hard links, so it
// costs no space until compactions replace them.
type Base struct {
	Place Place
	// Time is when the store was in that state, in Unix milliseconds.
	Time  int64
	Files []BaseFile
	// Log reads on from Place.
	Log *LogReader

	fs  FS
	dir string
}

// BaseFile is one file of a Base.
type BaseFile struct {
	Name  string
	Bytes int64
}

// Base takes a checkpoint and sets its files aside until Close.
func (s *Store) Base() (*Base, error) {
	b := &Base{fs: s.dir.fs, dir: s.scratchPath("base")}
	err := s.atCheckpoint(func(c catalog) (err error) {
		b.Place, b.Time = s.PlaceOf(c.position), c.time
		if b.Log, err = s.wal.NewReader(c.position); err != nil {
			return err
		}
		return s.tables.db.Checkpoint(b.dir)
	})
	if err == nil {
		err = b.list()
	}
	if err != nil {
		return nil, cmp.Or(fmt.Errorf("copy the tables: %w", err), b.Close())
	}
	return b, nil
}

func (b *Base) list() error {
	names, err := b.fs.List(b.dir)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		info, err := b.fs.Stat(b.fs.PathJoin(b.dir, name))
		if err != nil {
			return err
		}
		b.Files = append(b.Files, BaseFile{name, info.Size()})
	}
	return nil
}

// Open reads one of the base's files.
func (b *Base) Open(name string) (io.ReadSeekCloser, error) {
	i := slices.IndexFunc(b.Files, func(f BaseFile) bool { return f.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the base has no file %q", name)
	}
	file, err := b.fs.Open(b.fs.PathJoin(b.dir, name))
	if err != nil {
		return nil, err
	}
	return struct {
		io.ReadSeeker
		io.Closer
	}{io.NewSectionReader(file, 0, b.Files[i].Bytes), file}, nil
}

// Close removes the files and closes Log.
func (b *Base) Close() error {
	if b.Log != nil {
		b.Log.Close()
	}
	return b.fs.RemoveAll(b.dir)
}
