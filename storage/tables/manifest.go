package tables

import (
	"errors"
	"io/fs"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/manifest"
)

// tablesFormat is what Pebble writes.
const tablesFormat = pebble.FormatValueSeparation

// keptManifest is the file system for Pebble, and what its manifest said when it was opened.
type keptManifest struct {
	*manifest.Keeper
	survey *Survey // Nil for a new store.
	// suspicion is set if the manifest may have lost its end: no copy confirms it, and there are
	// tables that it does not list. A crash leaves those too, so it takes another sign to refuse it.
	suspicion error
}

// inspectManifest reads the manifest and its copy, and changes nothing.
func inspectManifest(d *datadir.Dir, blockCacheBytes int64, log *slog.Logger, report func(error)) (*keptManifest, error) {
	keeper, err := manifest.Inspect(manifest.Options{
		FS: markerOrderFS{d.FS}, Dir: d.TablesDir(), Format: tablesFormat, IsNew: d.IsNew, WasClosed: d.WasClean(),
		Report: func(damage *manifest.Damage) { report(asDamageError(damage)) },
	})
	kept := &keptManifest{Keeper: keeper}
	if err != nil || d.IsNew {
		return kept, asDamageError(err)
	}
	if kept.survey, err = surveyTables(d, pebbleOptions(keeper, blockCacheBytes, log)); err != nil {
		return kept, blame(keeper.Path(), err)
	}
	unlisted, err := kept.survey.hasUnlisted()
	if unlisted && !keeper.IsConfirmed() {
		kept.suspicion = &fault.DamageError{Path: keeper.Path(), Err: errors.New("it has lost its end: it describes an older state than the other files")}
	}
	return kept, err
}

// openManifest checks that the tables are there. Unless readOnly, it then mends the manifest from its copy, or the reverse.
func openManifest(c Config, readOnly bool) (*keptManifest, error) {
	kept, err := inspectManifest(&c.Dir, c.BlockCacheBytes, c.Log, c.NoteDamage)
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

// asDamageError puts what package manifest says of damage in the store's terms.
func asDamageError(err error) error {
	if damage, ok := errors.AsType[*manifest.Damage](err); ok {
		return &fault.DamageError{Path: damage.Path, Err: damage.Err}
	}
	return err
}

// ScrubManifest reads the manifest and its copy from the disk, and mends either from the other.
func (t *Tables) ScrubManifest() error { return asDamageError(t.manifest.Scrub()) }

// ManifestFlaw returns the first damage that Open found in the manifest or its copy and could do without, or nil.
func (t *Tables) ManifestFlaw() error {
	if flaws := t.manifest.Flaws(); len(flaws) > 0 {
		return asDamageError(flaws[0])
	}
	return nil
}

// Suspicion returns a DamageError if the manifest may have lost its end. A crash can look
// the same, so it is only the one to blame when something else shows that data is missing.
func (t *Tables) Suspicion() error { return t.manifest.suspicion }

// Inspect surveys the tables of a store that is not new and not open, and changes nothing. Suspicion is as for Tables.Suspicion.
func Inspect(d *datadir.Dir, blockCacheBytes int64, log *slog.Logger) (v *Survey, suspicion, err error) {
	kept, err := inspectManifest(d, blockCacheBytes, log, nil)
	return kept.survey, kept.suspicion, err
}
