// Package intake has CAIRN.MOVE, by which `cairn move` fills a server from the streams of a Redis Cluster's shards.
//
// While a move is under way the store is reserved: clients cannot write, and nothing is deleted for its deadline.
// All that a node knows of the move lies in globals, which commit with the data and so outlast restarts and failovers.
package intake

import (
	"encoding/json"
	"strconv"
	"strings"

	"cairn/codec/movewire"
	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/sieve"
	"cairn/storage"
)

// The names of the move's globals begin so.
const (
	globalPrefix = "move:"
	placePrefix  = globalPrefix + "place:"
	slotPrefix   = globalPrefix + "slot:"
	holderPrefix = globalPrefix + "holder:"
)

const (
	errTakenOver    command.Error = "ERR the move was ended or taken over by another cairn move"
	errLostBatch    command.Error = "ERR this server has lost writes that it had acknowledged: run the move again"
	errNeedsAllKeys command.Error = "NOPERM a move needs a user who may read and write all keys, and run FLUSHALL"
	errHasData      command.Error = "ERR this server has data"
	errLayout       command.Error = "ERR this node's slots have changed since the move began"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec {
	row := func(name string, arity int, flags command.Flags, run func(*mover) error, usage, summary string) command.Spec {
		flags |= command.Write | command.Admin | command.NoScript | command.NoMulti | command.SkipMonitor | command.SkipSlowlog
		return command.Spec{Name: name, Arity: arity, Flags: flags, OwnsTransactions: true, Replay: command.ReplayNever,
			Run: executor.Bind(withMover(run)), Usage: usage, Summary: summary}
	}
	return command.Group("server", []command.Spec{
		{Name: "cairn.move", Arity: -2, Summary: "Holds the commands that `cairn move` sends to its target.", Subcommands: []command.Spec{
			row("state", 2, 0, describe, "", "Tells how far a move has come, in JSON."),
			row("begin", -4, 0, begin, "session layout [REPLACE]", "Reserves an empty server for a move, or takes over the move that is under way."),
			row("apply", -4, command.DenyOOM, apply, "session batch [entry ...]", "Replays a batch of the source's commands, unless it was applied before."),
			row("drop", 8, 0, drop, "session batch shard db slots cursor", "Deletes some of the keys that came from one shard."),
			row("end", 2, 0, end, "", "Opens the server for writes, and deletes some of the move's records. It returns 1 while more are left."),
			command.HelpRow(),
		}},
	})
}

// progress is the note with which the store is reserved.
type progress struct {
	// Session names the run of the tool that may send batches.
	Session, Layout string
	// Batches of that session were applied whole, and so many Args of the next.
	Batches int64
	Args    int
	// Hidden counts the copies of keys that lie under other names.
	Hidden    int64
	Confirmed bool
}

// mover runs one request of the tool.
type mover struct {
	*executor.Call
	replayer executor.Replayer
	// tx is the replayer's, for which no deadline passes.
	tx       *storage.Tx
	progress progress
	keys     [][]byte // Room for those of one command.
	sieve    *sieve.Sieve
	leftOut  []obstacle.Obstacle
}

func withMover(run func(*mover) error) func(*executor.Call) error {
	return func(c *executor.Call) error {
		if !c.MayReplaceAllData() {
			return errNeedsAllKeys
		}
		replayer := c.NewReplayer()
		defer replayer.Select(replayer.DB())
		err := run(&mover{Call: c, replayer: replayer, tx: replayer.Tx()})
		c.Tx.Observe(replayer.Tx().TakePosition())
		return err
	}
}

// transact runs body with the store locked and the progress loaded, which is zero if no move is under way.
func (m *mover) transact(body func() error) error {
	return m.tx.Run(storage.Write, 0, nil, func() error {
		m.tx.LockStore()
		m.progress = progress{}
		if note := m.tx.Reservation(); note != nil {
			if err := json.Unmarshal(note, &m.progress); err != nil {
				return err
			}
		}
		return body()
	})
}

func (m *mover) saveProgress() error {
	note, err := json.Marshal(m.progress)
	if err == nil {
		m.tx.Reserve(note)
	}
	return err
}

// advance runs body in a transaction, if the request's session and batch are the ones that are due.
// It reports whether that batch is applied whole, as it may have been before a link broke.
func (m *mover) advance(body func() (whole bool, err error)) (whole bool, err error) {
	batch, err := command.ParseInt(m.Args[3])
	if err != nil {
		return false, err
	}
	err = m.transact(func() (err error) {
		switch p := &m.progress; {
		case p.Layout == "" || p.Session != string(m.Args[2]):
			return errTakenOver
		case batch > p.Batches+1:
			return errLostBatch
		case batch <= p.Batches:
			whole = true
			return nil
		}
		if whole, err = body(); err != nil {
			return err
		}
		if whole {
			m.progress.Batches, m.progress.Args = batch, 0
		}
		return m.saveProgress()
	})
	return whole, err
}

func (m *mover) state() (movewire.State, error) {
	state := movewire.State{
		Layout: m.progress.Layout, Confirmed: m.progress.Confirmed, Hidden: m.progress.Hidden, Places: map[movewire.Shard]movewire.Place{},
		Libraries: len(m.tx.GlobalNames(dump.LibraryPrefix)), Databases: m.Store.Databases(),
	}
	for db := range state.Databases {
		state.Keys += m.tx.Count(db).Keys
	}
	for _, name := range m.tx.GlobalNames(placePrefix) {
		shard, err := strconv.ParseUint(strings.TrimPrefix(name, placePrefix), 10, 32)
		if err == nil {
			state.Places[movewire.Shard(shard)], err = m.place(movewire.Shard(shard))
		}
		if err != nil {
			return state, err
		}
	}
	return state, nil
}

func describe(m *mover) error {
	var state movewire.State
	err := m.transact(func() (err error) {
		state, err = m.state()
		return err
	})
	if err != nil {
		return err
	}
	text, err := json.Marshal(state)
	m.Out.Bulk(text)
	return err
}

func begin(m *mover) error {
	session, layout, replace := string(m.Args[2]), string(m.Args[3]), len(m.Args) == 5
	if len(m.Args) > 5 || replace && !command.Is(m.Args[4], "REPLACE") || layout == "" {
		return command.ErrSyntax
	}
	m.Out.OK()
	return m.transact(func() error {
		switch p := m.progress; {
		case p.Layout == "":
			if err := m.empty(replace); err != nil {
				return err
			}
		case p.Session == session:
			return nil
		case p.Layout != layout:
			return errLayout
		}
		m.progress.Session, m.progress.Layout, m.progress.Batches, m.progress.Args = session, layout, 0, 0
		m.progress.Confirmed = false
		return m.saveProgress()
	})
}

// empty makes sure that the server has no data.
func (m *mover) empty(replace bool) error {
	if replace {
		if err := m.step(0, []byte("FUNCTION"), []byte("FLUSH")); err != nil {
			return err
		}
		return m.step(0, []byte("FLUSHALL"))
	}
	state, err := m.state()
	if err == nil && (state.Keys > 0 || state.Libraries > 0) {
		return errHasData
	}
	return err
}

func end(m *mover) error {
	const globalsAtOnce = 4096
	more := false
	err := m.transact(func() error {
		if m.progress.Layout != "" {
			m.tx.Reserve(nil)
		}
		more = m.tx.DeleteGlobals(globalPrefix, globalsAtOnce)
		return nil
	})
	if more {
		m.Out.Int(1)
	} else {
		m.Out.Int(0)
	}
	return err
}

// step replays a command in the running transaction.
func (m *mover) step(db int, args ...[]byte) error {
	m.replayer.Select(db)
	return m.replayer.Step(args)
}
