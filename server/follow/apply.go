package follow

import (
	"bytes"
	"cmp"
	"fmt"

	"cairn/dump/obstacle"
	"cairn/replication/psync"
	"cairn/server/executor"
	"cairn/server/sieve"
	"cairn/storage"
)

const (
	// redisPlaceRecord names the global that holds a redisPlace. It exists only
	// while the data is exactly what that place of the primary's stream had.
	redisPlaceRecord = "redis-primary"
	redisPlaceFormat = "%s %d %d"
	// partialSuffix ends the record of a place that is partial.
	partialSuffix = " partial"
	// appliedBytes of writes end a transaction, since clients wait for it.
	appliedBytes = 256 << 10
)

// redisPlace is where the data stands in the stream of a Redis, and the database that is selected there.
type redisPlace struct {
	psync.Position
	db int
	// partial says that keys may have been left out, so that all later commands must be sifted.
	partial bool
}

func (p redisPlace) store(tx *storage.Tx) {
	record := fmt.Appendf(nil, redisPlaceFormat, p.ID, p.Offset, p.db)
	if p.partial {
		record = append(record, partialSuffix...)
	}
	tx.SetGlobal(redisPlaceRecord, record)
}

// storedRedisPlace returns the zero place if there is none.
func storedRedisPlace(tx *storage.Tx) (p redisPlace, err error) {
	err = tx.Run(storage.Read, 0, nil, func() (err error) {
		if record := tx.Global(redisPlaceRecord); record != nil {
			p.partial = bytes.HasSuffix(record, []byte(partialSuffix))
			_, err = fmt.Sscanf(string(record), redisPlaceFormat, &p.ID, &p.Offset, &p.db)
		}
		return err
	})
	return p, err
}

// redisApplier runs the commands that a Redis sends to its replicas.
type redisApplier struct {
	executor *executor.Executor
	replayer executor.Replayer
	place    redisPlace
	// journal and sieve are nil until a command has to be sifted.
	journal *obstacle.Journal
	sieve   *sieve.Sieve
}

func newRedisApplier(e *executor.Executor) (*redisApplier, error) {
	replayer := e.NewReplayer()
	place, err := storedRedisPlace(replayer.Tx())
	return &redisApplier{executor: e, replayer: replayer, place: place}, err
}

// Apply stops before the first command that fails, or before its transaction.
func (a *redisApplier) Apply(id string, commands []psync.Command) error {
	if err := a.prepareSieve(); err != nil {
		return err
	}
	for len(commands) > 0 {
		whole, err := a.commit(id, commands)
		if err != nil {
			return cmp.Or(a.Apply(id, commands[:whole]), err)
		}
		commands = commands[whole:]
	}
	return nil
}

// commit runs some of the commands in one transaction, which records the place after
// them, and returns how many. After an error it has written nothing, and returns how
// many could be committed.
func (a *redisApplier) commit(id string, commands []psync.Command) (whole int, err error) {
	if first := commands[0]; a.runsAlone(first) {
		if err := a.replayer.Run(first.Args); err != nil {
			return 0, a.failure(first, err)
		}
		commands = []psync.Command{{Offset: first.Offset}} // Only its place is left to record.
	}
	next, tx := a.place, a.replayer.Tx()
	err = tx.Run(storage.Write, a.place.db, nil, func() error {
		tx.LockStore() // From here on the body is never run again.
		a.replayer.Select(a.place.db)
		for i, sent := range commands {
			if a.runsAlone(sent) {
				break
			}
			if err := a.step(sent.Args); err != nil {
				return a.failure(sent, err)
			}
			if !sent.Unfinished {
				if whole = i + 1; tx.PendingBytes() > appliedBytes {
					break
				}
			}
		}
		next = redisPlace{psync.Position{ID: id, Offset: commands[whole-1].Offset}, a.replayer.DB(), a.sieve != nil}
		next.store(tx)
		return nil
	})
	if err == nil {
		a.place = next
	} else if next != a.place { // It was the commit that failed.
		whole = 0
	}
	return whole, err
}

func (a *redisApplier) runsAlone(sent psync.Command) bool {
	return sent.Args != nil && !sent.Unfinished && a.replayer.RunsAlone(sent.Args)
}

func (a *redisApplier) failure(sent psync.Command, err error) error {
	name := sent.Args[:min(2, len(sent.Args))]
	return fmt.Errorf("%.80q in database %d, before offset %d: %w", name, a.replayer.DB(), sent.Offset, err)
}

func (a *redisApplier) step(args [][]byte) error {
	switch {
	case args == nil:
		return nil
	case a.sieve != nil:
		return a.sieve.Run(a.replayer.DB(), args, a.replayer.Step)
	}
	return a.replayer.Step(args)
}

// policy follows the settings as they are now.
func (a *redisApplier) policy() obstacle.Policy {
	config := a.executor.Config.Load()
	return obstacle.Policy{LeaveOut: config.Snapshots.LeaveOutUnsupported, Dir: config.Dir, Log: a.executor.Log}
}

func (a *redisApplier) prepareSieve() (err error) {
	if policy := a.policy(); a.sieve == nil && (policy.LeaveOut || a.place.partial) {
		if a.journal, err = policy.OpenJournal(); err == nil {
			a.sieve = sieve.WithinTransaction(a.executor.Table, a.replayer.Tx(), a.journal.Note)
		}
	}
	return err
}

func (a *redisApplier) close() {
	if a.journal == nil {
		return
	}
	if err := a.journal.Close(); err != nil {
		a.executor.Log.Warn("the list of what was left out may be incomplete", "error", err)
	}
}

func (a *redisApplier) Sync() error {
	if a.journal != nil {
		if err := a.journal.Sync(); err != nil {
			return err
		}
	}
	_, _, err := a.executor.Store.SyncLog()
	return err
}
