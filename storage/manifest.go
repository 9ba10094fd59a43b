package storage

import (
	"errors"
	"io/fs"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/manifest"
	"cairn/storage/wal"
)

// tablesFormat is what Pebble writes.
const tablesFormat = pebble.FormatValueSeparation

// keptManifest is the file system for Pebble, and what its manifest said when it was opened.
type keptManifest struct {
	*manifest.Keeper
	survey *survey // Nil for a new store.
	// suspicion is set if the manifest may have lost its end: no copy confirms it, and there are
	// tables that it does not list. A crash leaves those too, so it takes another sign to refuse it.
	suspicion error
}

// inspectManifest changes nothing.
func inspectManifest(d *datadir.Dir, limits *limits, log *slog.Logger, report func(error)) (*keptManifest, error) {
	keeper, err := manifest.Inspect(manifest.Options{
		FS: markerOrderFS{d.FS}, Dir: d.TablesDir(), Format: tablesFormat, IsNew: d.IsNew, WasClosed: d.WasClean(),
		Report: func(damage *manifest.Damage) { report(asDamageError(damage)) },
	})
	kept := &keptManifest{Keeper: keeper}
	if err != nil || d.IsNew {
		return kept, asDamageError(err)
	}
	if kept.survey, err = surveyTables(d, tableOptions(keeper, limits, log)); err != nil {
		return kept, blame(keeper.Path(), err)
	}
	unlisted, err := kept.survey.hasUnlisted()
	if unlisted && !keeper.IsConfirmed() {
		kept.suspicion = &fault.DamageError{Path: keeper.Path(), Err: errors.New("it has lost its end: it describes an older state than the other files")}
	}
	return kept, err
}

// openManifest checks that the tables are there. Unless readOnly, it then mends the manifest from its copy, or the reverse.
func (s *Store) openManifest(readOnly bool) (*keptManifest, error) {
	kept, err := inspectManifest(&s.dir, s.limits(), s.log, s.NoteDamage)
	if err == nil && kept.survey != nil {
		if err = kept.survey.checkEnds(); errors.Is(err, fs.ErrNotExist) && kept.suspicion != nil {
			err = kept.suspicion
		}
		kept.survey = nil // It is soon out of date, and may be large.
	}
	if err == nil && !readOnly {
		err = asDamageError(kept.Mend())
	}
	return kept, err
}

// scrubManifest reads the manifest and its copy from the disk, and mends either from the other.
func (s *Store) scrubManifest() error {
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	return asDamageError(s.tables.manifest.Scrub())
}

// asDamageError puts what the packages below say of damage in the store's terms.
func asDamageError(err error) error {
	if damage, ok := errors.AsType[*manifest.Damage](err); ok {
		return &fault.DamageError{Path: damage.Path, Err: damage.Err}
	}
	if gap, ok := errors.AsType[*wal.Gap](err); ok {
		return &fault.DamageError{Path: gap.Path, Err: gap.Cause()}
	}
	return err
}
