package follow

import (
	"cmp"
	"fmt"

	"cairn/replication/psync"
	"cairn/server/executor"
	"cairn/storage"
)

const (
	// redisPlaceRecord names the global that holds a redisPlace. It exists only
	// while the data is exactly what that place of the primary's stream had.
	redisPlaceRecord = "redis-primary"
	redisPlaceFormat = "%s %d %d"
	// appliedBytes of writes end a transaction, since clients wait for it.
	appliedBytes = 256 << 10
)

// redisPlace is where the data stands in the stream of a Redis, and the database that is selected there.
type redisPlace struct {
	psync.Position
	db int
}

func (p redisPlace) store(tx *storage.Tx) {
	tx.SetGlobal(redisPlaceRecord, fmt.Appendf(nil, redisPlaceFormat, p.ID, p.Offset, p.db))
}

// storedRedisPlace returns the zero place if there is none.
func storedRedisPlace(tx *storage.Tx) (p redisPlace, err error) {
	err = tx.Run(storage.Read, 0, nil, func() (err error) {
		if record := tx.Global(redisPlaceRecord); record != nil {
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
}

func newRedisApplier(e *executor.Executor) (*redisApplier, error) {
	replayer := e.NewReplayer()
	place, err := storedRedisPlace(replayer.Tx())
	return &redisApplier{e, replayer, place}, err
}

// Apply stops before the first command that fails, or before its transaction.
func (a *redisApplier) Apply(id string, commands []psync.Command) error {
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
		next = redisPlace{psync.Position{ID: id, Offset: commands[whole-1].Offset}, a.replayer.DB()}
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
	if args == nil {
		return nil
	}
	return a.replayer.Step(args)
}

func (a *redisApplier) Sync() error {
	_, _, err := a.executor.Store.SyncLog()
	return err
}
