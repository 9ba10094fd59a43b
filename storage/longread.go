package storage

import (
	"time"

	"cairn/storage/fault"
)

const (
	// patience is how long a reader may keep a writer waiting before it moves to a snapshot.
	patience = 20 * time.Millisecond
	// stepsPerLook spares short reads the clock.
	stepsPerLook = 64
)

// longRead is the state of a transaction that may move to a snapshot.
type longRead struct {
	allowed, wanted bool
	steps           int
	obstructing     time.Time // Since when a writer has been waiting.
	claimedBytes    int       // What it had asked for when it gave up its locks.
}

// RunYielding is Run for a reader that may take long. If it holds up a writer, it
// lets go of its keys and starts again on a snapshot, which costs it a checkpoint.
// So the body must not count on its keys staying unchanged until it ends.
func (tx *Tx) RunYielding(db int, keys [][]byte, body func() error) error {
	tx.long = longRead{allowed: true}
	err := tx.Run(Read, db, keys, body)
	tx.long.allowed = false
	return err
}

// step comes between the parts of a long read.
func (tx *Tx) step() {
	long := &tx.long
	if !long.allowed {
		return
	}
	long.steps++
	if long.steps%stepsPerLook != 0 {
		return
	}
	if tx.snapshot != nil {
		fault.Must(tx.store.role.snapshots.check())
	} else {
		tx.yieldIfObstructing()
	}
}

func (tx *Tx) yieldIfObstructing() {
	switch long := &tx.long; {
	case long.obstructing.IsZero():
		if tx.held.Obstructs(&tx.store.locks) {
			long.obstructing = time.Now()
		}
	case time.Since(long.obstructing) > patience:
		long.wanted, long.claimedBytes = true, tx.work.asked
		panic(relock{})
	}
}

// attemptOnSnapshot reports false if no snapshot can be had, as on a full disk.
func (tx *Tx) attemptOnSnapshot(body func() error) (done bool, err error) {
	snapshot, err := tx.store.Snapshot()
	tx.long.wanted = false
	if err != nil {
		tx.long.allowed = false
		return false, nil
	}
	tx.snapshot, tx.now, tx.held.Exclusive = snapshot, snapshot.Time(), true // It needs no locks.
	defer func() {
		tx.closeWorkspace()
		tx.reset()
		tx.snapshot = nil
		_ = snapshot.Close() // It repeats the error of a read.
	}()
	tx.Observe(snapshot.lastChange)
	// A snapshot tells the size of a record only by reading it, which is too late to wait.
	tx.work.open = true
	if tx.long.claimedBytes > 0 {
		tx.claim(tx.long.claimedBytes)
	}
	if err = tx.guard(body); err == nil {
		tx.announceUnchanged()
	}
	return true, err
}
