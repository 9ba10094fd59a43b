package storage

import (
	"cmp"
	"errors"
	"fmt"
)

// openStore brings a store to the end of its log, or opens a stand-in for it.
func openStore(options Options) (s *Store, err error) {
	dir, err := lockDirectory(options.FS, options.Dir, options.Mode, true)
	if err != nil {
		return nil, err
	}
	s, err = recoverDirectory(&dir, options)
	if errors.Is(err, ErrCorrupt) && options.HasCopyElsewhere {
		damage := err
		options.Log.Error("the data is too damaged to start, so it is set aside until another node has sent a copy",
			"folder", dir.path(damagedFolder), "error", damage)
		if err = dir.setAside(); err != nil {
			err = fmt.Errorf("%w; and it could not be set aside: %w", damage, err)
		} else {
			s, err = recoverDirectory(&dir, options)
		}
	}
	if err != nil {
		return nil, cmp.Or(withRemedy(err), dir.lock.Close())
	}
	return s, nil
}

// withRemedy says what to do about damage that keeps a store from starting.
func withRemedy(err error) error {
	if errors.Is(err, ErrCorrupt) {
		return fmt.Errorf("%w; restore a backup, or run `cairn repair` to save what can be read", err)
	}
	return err
}

func recoverDirectory(dir *directory, options Options) (*Store, error) {
	if err := dir.admit(options.HasCopyElsewhere); err != nil {
		return nil, err
	}
	return containingDamage(dir, options, func() (*Store, error) {
		s, err := newStore(*dir, options, !dir.isNew)
		if err != nil {
			return nil, err
		}
		if err := s.recover(); err != nil {
			return nil, cmp.Or(err, s.closeFiles())
		}
		s.damage.update(func() { s.damage.setAside = dir.standIn })
		return s, nil
	})
}

// openToCheck opens a store's tables for reading. It is the caller's job to replay the log.
func openToCheck(options Options) (s *Store, err error) {
	dir, err := lockDirectory(options.FS, options.Dir, options.Mode, false)
	if err != nil {
		return nil, err
	}
	if err = withRemedy(dir.admit(false)); err == nil {
		s, err = newStore(dir, options, true)
	}
	if err == nil && len(s.tables.manifest.Flaws()) > 0 {
		err = cmp.Or(fmt.Errorf("%w; a start mends that", asDamageError(s.tables.manifest.Flaws()[0])), s.closeFiles())
	}
	if err != nil {
		return nil, cmp.Or(err, dir.lock.Close())
	}
	return s, nil
}

// admit finishes what a crash cut short, and refuses a folder that must not be served.
func (d *directory) admit(hasCopyElsewhere bool) error {
	if d.has(buildingFile) { // Starting empty would pass for the data that was meant to be here.
		return fmt.Errorf("%s: %w", d.root, ErrUnfinished)
	}
	formatErr := d.checkFormat()
	if formatErr != nil && !errors.Is(formatErr, ErrCorrupt) {
		return formatErr
	}
	if err := d.finishReplacing(); err != nil {
		return err
	}
	if d.has(standInFile) || d.isMovingAside() { // It gets a new format file.
		return d.admitStandIn(hasCopyElsewhere)
	}
	return formatErr
}
