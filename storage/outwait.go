package storage

import (
	"context"
	"errors"
	"time"

	"cairn/storage/datadir"
	"cairn/storage/fault"
)

const (
	// maxDamageWaits is how many damaged tables one piece of work waits for.
	maxDamageWaits = 8
	// damagePatience is how long a command waits for each.
	damagePatience = 10 * time.Second
)

// isPassing reports whether err comes of damage to a table that has yet to be rewritten.
func (s *Store) isPassing(err error) bool {
	damage, ok := errors.AsType[*fault.DamageError](err)
	return s.containment.tasks.Context() != nil && (ok && (datadir.IsTable(damage.Path) || damage.Path == s.dir.TablesDir()) || errors.Is(err, errContaining))
}

// OutlastDamage calls attempt again if it fails for damage that is then dealt with.
// Attempt must close the snapshots that it opens.
func (s *Store) OutlastDamage(ctx context.Context, attempt func() error) error {
	for waits := 0; ; waits++ {
		if err := attempt(); waits == maxDamageWaits || !s.isPassing(err) || s.AwaitContainment(ctx) != nil {
			return err
		}
	}
}

// mayRunAgain reports whether a transaction that failed with err is worth another try after containment.
// One that has the store to itself may have done what cannot be undone. Background work does not wait,
// since containment waits for it.
func (tx *Tx) mayRunAgain(err error) bool {
	return tx.origin != 0 && (!tx.held.Exclusive || tx.long.allowed) && tx.store.isPassing(err)
}

// outwaitDamage reports whether Run should start again, after so many waits. The transaction holds no locks.
func (tx *Tx) outwaitDamage(err error, waits int) bool {
	if waits == maxDamageWaits || !tx.mayRunAgain(err) {
		return false
	}
	ctx, cancel := context.WithTimeout(tx.store.containment.tasks.Context(), damagePatience)
	defer cancel()
	tx.restarts++
	return tx.store.AwaitContainment(ctx) == nil
}

// stopForDamage ends the whole transaction at a step that failed with err, if it can run again.
func (tx *Tx) stopForDamage(err error) {
	if tx.mayRunAgain(err) {
		fault.Must(err)
	}
}
