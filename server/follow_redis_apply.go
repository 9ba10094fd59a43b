package server

import (
	"cmp"
	"fmt"

	"cairn/replication/psync"
	"cairn/server/acl"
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
	*call
	place redisPlace
}

func newRedisApplier(s *Server) (*redisApplier, error) {
	c := newCall(s)
	c.tx.SuspendExpiry()
	c.attach(&client{server: s})
	// The primary has judged who may do what. This server's default user may be allowed less.
	c.client.logIn(acl.NewRegistry(s.access.dialect(s.config.Load()), "").Default())
	place, err := storedRedisPlace(c.tx)
	return &redisApplier{c, place}, err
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
	next := a.place
	err = a.tx.Run(storage.Write, a.place.db, nil, func() error {
		a.tx.LockStore() // From here on the body is never run again.
		a.client.db = a.place.db
		for i, command := range commands {
			if err := a.step(command.Args); err != nil {
				name := command.Args[:min(2, len(command.Args))]
				return fmt.Errorf("%.80q in database %d, before offset %d: %w", name, a.client.db, command.Offset, err)
			}
			if !command.Unfinished {
				if whole = i + 1; a.tx.PendingBytes() > appliedBytes {
					break
				}
			}
		}
		next = redisPlace{psync.Position{ID: id, Offset: commands[whole-1].Offset}, a.client.db}
		next.store(a.tx)
		return nil
	})
	a.frame = frame{}
	if err == nil {
		a.place = next
	} else if next != a.place { // It was the commit that failed.
		whole = 0
	}
	return whole, err
}

func (a *redisApplier) step(args [][]byte) error {
	if args == nil {
		return nil
	}
	command, err := replayedCommand(args)
	if command == nil {
		return err
	}
	defer a.out.Reset()
	a.frame = frame{command: command, args: args, within: withinExec}
	return cmp.Or(a.tx.Step(a.runHandler), a.failure)
}

func (a *redisApplier) Sync() error {
	_, _, err := a.server.store.SyncLog()
	return err
}
