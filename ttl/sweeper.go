// Package ttl deletes expired keys and hash fields that nobody reads.
//
// Correctness does not depend on it: a transaction never sees what has expired.
// The sweeper frees the space, keeps counts true and raises the events.
package ttl

import (
	"context"
	"log/slog"
	"time"

	"cairn/storage"
	"cairn/types"
)

const (
	interval      = 25 * time.Millisecond
	retryInterval = 5 * time.Second
	// batchKeys are locked and deleted together, so it bounds a client's wait.
	batchKeys = 128
)

// Run sweeps store until ctx is done. Each round is given to supervise, which may skip it.
func Run(ctx context.Context, store *storage.Store, log *slog.Logger, supervise func(round func())) {
	tx := store.NewTx()
	for {
		pause := interval
		supervise(func() {
			if more, err := Sweep(store, tx); err != nil {
				log.Error("sweeping expired keys failed", "error", err)
				pause = retryInterval
			} else if more {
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
func Sweep(store *storage.Store, tx *storage.Tx) (more bool, err error) {
	for db := range store.AllDatabases() {
		names, err := store.DueKeys(db, batchKeys)
		if err != nil {
			return false, err
		}
		if len(names) == 0 {
			continue
		}
		more = true
		err = tx.Run(storage.Write, db, names, func() error {
			for _, name := range names {
				types.Sweep(tx, name)
			}
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	return more, nil
}
