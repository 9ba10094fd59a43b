package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"cairn/storage/catalog"
	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/tables"
)

const (
	// containmentPatience is less than a replica waits for its primary's first word.
	containmentPatience = 30 * time.Second
	// baseAttempts lets a Base that meets damage be taken again.
	baseAttempts = 3
)

// ErrIncomplete is returned for a Base of a store whose Damage is Lost. It is an ErrCorrupt.
var ErrIncomplete = fault.Corruptf("this copy has lost data to damage")

// Base is a copy of the tables at one place. Its files are hard links, so it
// costs no space until compactions replace them. One goroutine at a time may use it.
type Base struct {
	Mark
	Files []BaseFile
	// Log reads on from Place.
	Log *LogReader

	store *Store
	dir   string
	sound map[string]bool // The tables that have been checked.
}

// BaseFile is one file of a Base.
type BaseFile struct {
	Name  string
	Bytes int64
}

// Base takes a checkpoint and sets its files aside until Close. It first waits until known
// damage has been dealt with, and fails with ErrIncomplete if that has cost data.
//
// The files are known to open at the base's place. Reading them all would take
// long, so each table is checked when it is opened.
func (s *Store) Base() (*Base, error) {
	ctx, cancel := context.WithTimeout(context.Background(), containmentPatience)
	defer cancel()
	for attempt := 1; ; attempt++ {
		if err := s.AwaitContainment(ctx); err != nil {
			return nil, fault.Corruptf("damage has yet to be dealt with: %v", err)
		}
		b := &Base{store: s, dir: s.disk.ScratchPath("base"), sound: map[string]bool{}}
		err := b.take()
		if err == nil {
			return b, nil
		}
		err = errors.Join(err, b.Close())
		if _, damaged := errors.AsType[*fault.DamageError](err); !damaged || attempt == baseAttempts {
			return nil, fmt.Errorf("copy the tables: %w", err)
		}
		s.NoteDamage(err)
	}
}

func (b *Base) take() error {
	s := b.store
	if s.Damage().Lost {
		return ErrIncomplete
	}
	err := s.atCheckpoint(nil, func(c catalog.Catalog) (err error) {
		if b.Log, err = s.wal.NewReader(c.Position); err != nil {
			return err
		}
		if b.Mark, err = s.markOf(&c); err != nil {
			return err
		}
		if err := s.tables.LinkTo(b.dir); err != nil {
			return s.tables.BlameCopy(err)
		}
		if s.Damage().Lost {
			return ErrIncomplete
		}
		return nil
	})
	if err == nil {
		err = b.list()
	}
	if err != nil {
		return err
	}
	if err = tables.CheckPlace(s.dir.FS, b.dir, b.Place); err != nil {
		s.checkpoints.mu.Lock()
		defer s.checkpoints.mu.Unlock()
		return s.tables.BlameCopy(err)
	}
	return nil
}

func (b *Base) path(name string) string { return b.store.dir.FS.PathJoin(b.dir, name) }

func (b *Base) list() error {
	names, err := b.store.dir.FS.List(b.dir)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		info, err := b.store.dir.FS.Stat(b.path(name))
		if err != nil {
			return err
		}
		b.Files = append(b.Files, BaseFile{name, info.Size()})
	}
	return nil
}

// Open reads one of the base's files. For a table that fails its check it returns a
// DamageError. The store then deals with that, so the next Base is sound or refused.
func (b *Base) Open(name string) (io.ReadSeekCloser, error) {
	i := slices.IndexFunc(b.Files, func(f BaseFile) bool { return f.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the base has no file %q", name)
	}
	if datadir.IsTable(name) && !b.sound[name] {
		if err := b.store.CheckTable(context.Background(), b.path(name)); err != nil {
			return nil, err
		}
		b.sound[name] = true
	}
	file, err := b.store.dir.FS.Open(b.path(name))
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
	return b.store.dir.FS.RemoveAll(b.dir)
}
