package storage

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/manifest"
	"cairn/storage/wal"
)

// tablesFormat is what Pebble writes.
const tablesFormat = pebble.FormatValueSeparation

// openManifest returns the file system for Pebble. Unless readOnly, it first mends the manifest from its copy, or the reverse.
func (s *Store) openManifest(readOnly bool) (*manifest.Keeper, error) {
	keeper, err := manifest.Inspect(manifest.Options{
		FS: markerOrderFS{s.dir.fs}, Dir: s.dir.path(tablesFolder), Format: tablesFormat,
		IsNew: s.dir.isNew, WasClosed: s.dir.has(cleanFile),
		Report: func(damage *manifest.Damage) { s.NoteDamage(asDamageError(damage)) },
	})
	if err == nil && !readOnly {
		err = keeper.Mend()
	}
	return keeper, asDamageError(err)
}

// asDamageError puts what the packages below say of damage in the store's terms.
func asDamageError(err error) error {
	if damage, ok := errors.AsType[*manifest.Damage](err); ok {
		return &DamageError{damage.Path, damage.Err}
	}
	if gap, ok := errors.AsType[*wal.Gap](err); ok {
		return &DamageError{gap.Path, gap.Cause()}
	}
	return err
}

// scrubManifest reads the manifest and its copy from the disk, and mends either from the other.
func (s *Store) scrubManifest() error { return asDamageError(s.dir.checkManifest()) }
