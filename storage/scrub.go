package storage

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"cairn/storage/fault"
	"cairn/storage/scrub"
	"cairn/storage/tables"
)

// scrubNote is the note that keeps the scrubs' place.
const scrubNote = "SCRUB"

// ScrubStatus reports on the checking of all stored data.
func (s *Store) ScrubStatus() scrub.Status { return s.containment.scrubber.Status() }

// SetScrubInterval says how often all stored data is read and checked unasked. At first it is 0, for never.
func (s *Store) SetScrubInterval(interval time.Duration) {
	s.containment.scrubber.SetInterval(interval)
}

// Scrub checks all stored data now, and returns once what it found has been dealt with.
func (s *Store) Scrub(ctx context.Context) error {
	if err := s.containment.scrubber.Run(ctx); err != nil {
		return err
	}
	return s.AwaitContainment(ctx)
}

// scrubbed is a store as scrub.Data.
type scrubbed struct{ *Store }

func (s scrubbed) Check(ctx context.Context, after string, pace func(bytes int) error, checked func(table string)) error {
	if err := s.scrubTables(ctx, after, pace, checked); err != nil {
		return err
	}
	return cmp.Or(s.scrubManifest(), s.scrubLosses(), s.scrubLog(ctx, pace))
}

func (s scrubbed) Bytes() int64 {
	stats := s.Stats()
	return stats.TableBytes + stats.LogBytes
}

func (s scrubbed) CreatedAt() (time.Time, error) { return s.dir.CreatedAt() }

func (s scrubbed) LoadPlace() string {
	text, _ := s.Note(scrubNote) // One that cannot be read counts as none.
	return text
}

func (s scrubbed) SavePlace(text string) error {
	if s.Space().Low { // The write would wait for space.
		return nil
	}
	return s.SetNote(scrubNote, text)
}

// scrubTables checks the tables whose names follow after. Those that are written meanwhile were made from checked blocks.
func (s *Store) scrubTables(ctx context.Context, after string, pace func(int) error, checked func(name string)) error {
	names, err := s.tableNames()
	for _, name := range names {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if tables.CompareNames(name, after) <= 0 {
			continue
		}
		err = tables.CheckFilePaced(s.dir.FS, s.dir.TablePath(name), true, pace)
		if errors.Is(err, fault.ErrCorrupt) {
			err = s.confirmDamage(ctx, name)
		}
		if err == nil {
			checked(name)
		}
	}
	return err
}

// confirmDamage looks again, since the table may have been compacted, rewritten or replaced while it was read.
func (s *Store) confirmDamage(ctx context.Context, name string) error {
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	path := s.dir.TablePath(name)
	err := tables.CheckFilePaced(s.dir.FS, path, true, func(int) error { return ctx.Err() })
	if errors.Is(err, fs.ErrNotExist) {
		if names, listErr := s.tables.Names(); listErr != nil || !slices.Contains(names, name) {
			return listErr
		}
	}
	s.NoteDamage(err)
	if errors.Is(err, fault.ErrCorrupt) {
		return nil
	}
	return err
}

func (s *Store) tableNames() ([]string, error) {
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	return s.tables.Names()
}

// scrubManifest reads the manifest and its copy from the disk, and mends either from the other.
func (s *Store) scrubManifest() error {
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	return s.tables.ScrubManifest()
}

// CheckTable reads one of the store's tables, or a Base's link to one. If it is not sound, it notes and returns a DamageError.
func (s *Store) CheckTable(ctx context.Context, path string) error {
	err := tables.CheckFile(ctx, s.dir.FS, path)
	if damage, ok := errors.AsType[*fault.DamageError](err); ok {
		damage.Path = s.dir.TablePath(s.dir.FS.PathBase(path))
		s.NoteDamage(damage)
	}
	return err
}
