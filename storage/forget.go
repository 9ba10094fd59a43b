package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"cairn/storage/format"
	"cairn/storage/loss"
)

// settleInterval is how often a store with losses looks whether any key still depends on them.
const settleInterval = time.Second

var (
	errStillLost = errors.New("keys are lost")
	errLookAgain = errors.New("keys were deleted")
)

// Forget gives up what is lost: it deletes the keys concerned, here and on every
// copy that applies the log, and puts counts and space right. Damage is then no longer Lost.
func (s *Store) Forget(ctx context.Context) error {
	if s.role.following.Load() {
		return ErrFollowing
	}
	for {
		if err := s.settle(ctx, s.giveUp); !errors.Is(err, errLookAgain) {
			return err
		}
	}
}

// giveUp returns errLookAgain after deleting keys, since one may have been renamed meanwhile.
func (s *Store) giveUp(snapshot *Snapshot) (err error) {
	tx, outcome := s.NewTx(), error(nil)
	for db := range snapshot.catalog.Namespaces {
		err = cmp.Or(err, snapshot.partlyLost(db, func(name []byte, lacking Key) error {
			outcome = errLookAgain
			return tx.Run(Write, db, [][]byte{name}, func() error {
				if k := tx.Key(name); k.header().ID == lacking.header().ID && k.Delete() {
					k.Echo("DEL").End()
				}
				return nil
			})
		}))
	}
	if err = cmp.Or(err, outcome); err != nil {
		return err
	}
	for _, keys := range namedLosses(snapshot.reader.Losses(), snapshot.catalog.Namespaces) {
		if err := s.retainReadable(keys); err != nil {
			return err
		}
	}
	return nil
}

// requireHarmless returns errStillLost if any key depends on a loss.
func requireHarmless(snapshot *Snapshot) error {
	if len(namedLosses(snapshot.reader.Losses(), snapshot.catalog.Namespaces)) > 0 {
		return errStillLost
	}
	for db := range snapshot.catalog.Namespaces {
		if err := snapshot.partlyLost(db, func([]byte, Key) error { return errStillLost }); err != nil {
			return err
		}
	}
	return nil
}

// settleWhenHarmless ends losses that concern no key, as after those were deleted or flushed.
func (s *Store) settleWhenHarmless() {
	ctx, lookedAt := s.containment.tasks.Context(), ^Position(0)
	for {
		changed := s.DamageChanged()
		var due <-chan time.Time
		if all := s.losses.Load(); len(all) > 0 {
			began, change := time.Now(), s.LastChange()
			s.mu.Lock()
			namespaces := slices.Clone(s.catalog.Namespaces)
			s.mu.Unlock()
			if change != lookedAt && s.upkeep() != NoUpkeep && len(namedLosses(all, namespaces)) == 0 {
				if err := s.settle(ctx, requireHarmless); errors.Is(err, errStillLost) {
					lookedAt = change
				} else if err != nil && ctx.Err() == nil {
					s.log.Error("background work failed", "task", "settle losses", "error", err)
				}
			}
			due = time.After(max(settleInterval, 20*time.Since(began))) // A look may read every root.
		}
		select {
		case <-changed:
			lookedAt = ^Position(0)
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}

// namedLosses returns the lost spans of records that users know by name: roots in these namespaces, and globals.
func namedLosses(all loss.List, namespaces []uint64) []format.Span {
	spans := all.Within(format.TagSpan(format.TagGlobal))
	for _, namespace := range namespaces {
		spans = append(spans, all.Within(format.NamespaceSpan(format.TagRoot, namespace))...)
	}
	return spans
}
