package storage

import (
	"cmp"
	"errors"
	"fmt"

	"cairn/storage/datadir"
	"cairn/storage/fault"
)

// openStore brings a store to the end of its log, or opens a stand-in for it.
func openStore(options Options) (s *Store, err error) {
	dir, err := datadir.Lock(options.FS, options.Dir, options.Mode, true)
	if err != nil {
		return nil, err
	}
	if !dir.HoldsStore() {
		dir.Format = options.Format
	}
	s, err = recoverDirectory(&dir, options)
	if errors.Is(err, fault.ErrCorrupt) && options.HasCopyElsewhere {
		damage := err
		options.Log.Error("the data is too damaged to start, so it is set aside until another node has sent a copy",
			"folder", dir.DamagedDir(), "error", damage)
		if err = dir.SetAside(); err != nil {
			err = fmt.Errorf("%w; and it could not be set aside: %w", damage, err)
		} else {
			s, err = recoverDirectory(&dir, options)
		}
	}
	if err != nil {
		return nil, cmp.Or(withRemedy(err), dir.Unlock())
	}
	return s, nil
}

// withRemedy says what to do about damage that keeps a store from starting.
func withRemedy(err error) error {
	if errors.Is(err, fault.ErrCorrupt) {
		return fmt.Errorf("%w; restore a backup, or run `cairn repair` to save what can be read", err)
	}
	return err
}

func recoverDirectory(dir *datadir.Dir, options Options) (*Store, error) {
	admit := dir.Admit
	if options.Unfinished {
		admit = dir.AdmitUnfinished
	}
	if err := admit(options.HasCopyElsewhere); err != nil {
		return nil, err
	}
	return containingDamage(dir, options, func() (*Store, error) {
		s, err := newStore(*dir, options, !dir.IsNew)
		if err != nil {
			return nil, err
		}
		if err := s.recover(); err != nil {
			return nil, cmp.Or(err, s.closeFiles())
		}
		if dir.StandIn {
			s.damage.MarkSetAside()
		}
		return s, nil
	})
}

// openToCheck opens a store's tables for reading. It is the caller's job to replay the log.
func openToCheck(options Options) (s *Store, err error) {
	dir, err := datadir.Lock(options.FS, options.Dir, options.Mode, false)
	if err != nil {
		return nil, err
	}
	if err = withRemedy(dir.Admit(false)); err == nil {
		s, err = newStore(dir, options, true)
	}
	if err == nil && s.tables.ManifestFlaw() != nil {
		err = cmp.Or(fmt.Errorf("%w; a start mends that", s.tables.ManifestFlaw()), s.closeFiles())
	}
	if err != nil {
		return nil, cmp.Or(err, dir.Unlock())
	}
	return s, nil
}
