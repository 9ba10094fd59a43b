// Package ttl deletes expired keys and hash fields that nobody reads.
//
// Correctness does not depend on it: a transaction never sees what has expired.
// The sweeper frees the space, keeps counts true and raises the events.
package ttl

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"cairn/storage"
	"cairn/types/kinds"
)

const (
	interval      = 25 * time.Millisecond
	retryInterval = time.Second
	// batchKeys are locked and deleted together, so it bounds a client's wait.
	batchKeys = 128
)

// Run sweeps store until ctx is done. Each round is given to supervise, which may skip it.
func Run(ctx context.Context, store *storage.Store, log *slog.Logger, supervise func(round func())) {
	tx := store.NewTx()
	tx.MarkAsSweeper()
	for {
		pause := interval
		supervise(func() {
			more, err := Sweep(store, tx)
			if err != nil {
				if _, logged := errors.AsType[*storage.DamageError](err); !logged && !errors.Is(err, storage.ErrLost) {
					log.Error("sweeping expired keys failed", "error", err)
				}
				pause = retryInterval
			}
			if more {
				pause = 0
			}
		})
		if pause == 0 && ctx.Err() == nil {
			continue // Waiting its turn behind busy clients, it would fall behind them for good.
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Sweep handles one batch of each database, and reports whether more may be due.
// A failure in one database does not hold up the others.
func Sweep(store *storage.Store, tx *storage.Tx) (more bool, err error) {
	for db := range store.AllDatabases() {
		found, dbErr := sweepBatch(store, tx, db, batchKeys)
		if errors.Is(dbErr, storage.ErrCorrupt) {
			found = sweepAroundDamage(store, tx, db)
		} else if dbErr != nil {
			found = false
		}
		more, err = more || found, cmp.Or(err, dbErr)
	}
	return more, err
}

func sweepBatch(store *storage.Store, tx *storage.Tx, db, limit int) (found bool, err error) {
	names, err := store.DueKeys(db, limit)
	if err != nil || len(names) == 0 {
		return false, err
	}
	found = true
	err = tx.Run(storage.Write, db, names, func() error {
		if tx.IsReserved() {
			found = false
			return nil
		}
		for _, name := range names {
			kinds.Sweep(tx, name)
		}
		return nil
	})
	return found, err
}

// sweepAroundDamage takes a batch key by key, and passes over what is corrupt.
func sweepAroundDamage(store *storage.Store, tx *storage.Tx, db int) (more bool) {
	for range batchKeys {
		switch found, err := sweepBatch(store, tx, db, 1); {
		case errors.Is(err, storage.ErrCorrupt) && found:
			store.PassOverDue(db)
		case errors.Is(err, storage.ErrCorrupt):
			store.PassOverAllDue(db)
			return false
		case err != nil || !found:
			return false
		}
	}
	return true
}
