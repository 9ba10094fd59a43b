package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"cairn/conf"
	"cairn/storage"
)

// replayedBulkBytes stands for proto-max-bulk-len, to which Redis does not hold its AOF.
const replayedBulkBytes = 4 << 30

// replayer runs an AOF's commands through the command table, as the only client
// of a server that does not listen.
type replayer struct{ *call }

func newReplayer(store *storage.Store, options storage.Options) (replayer, error) {
	store.SuspendExpiry()
	s := &Server{store: store, log: options.Log, started: time.Now(), stats: newStats()}
	config := conf.Default()
	config.Databases, config.ProtoMaxBulkLen = store.Databases(), replayedBulkBytes
	config.MaxMemory = cmp.Or(options.MemoryBytes, config.MaxMemory)
	if err := s.startAccess(config); err != nil {
		return replayer{}, err
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.config.Store(config)
	s.replies.Dir = store.ScratchDir()
	s.replies.Limit.Store(config.MaxMemory / 16)
	c := newCall(s)
	c.attach(&client{server: s})
	c.client.resetAccess()
	return replayer{c}, nil
}

func (r replayer) close() { r.server.stop() }

// replay fails if the command does, since the data would no longer be what Redis had.
func (r replayer) replay(args [][]byte) error {
	command, err := replayedCommand(args)
	if command == nil {
		return err
	}
	defer r.out.Reset()
	r.frame = frame{command: command, args: args, within: withinExec} // There, nothing blocks.
	return cmp.Or(r.execute(), r.failure)
}

// replayedCommand returns the row that runs what Redis has logged or sent to a
// replica, or nil if there is nothing to run.
func replayedCommand(args [][]byte) (command *command, err error) {
	if command = lookup(replayedForms, args[0]); command == nil {
		if command, err = findCommand(args); err != nil {
			return nil, err
		}
	}
	switch name := command.fullName; {
	case len(args) < -command.arity:
		return nil, command.errArity()
	case name == "script|load", name == "script|flush", name == "ping":
		return nil, nil // Older versions log these, though they change no data.
	case name == "publish", name == "spublish", name == "select", name == "pfcount":
	case command.group == "scripting" && command.flags&write == 0:
		return nil, errors.New("scripts are not replayed, but only their effects, as BGREWRITEAOF or lua-replicate-commands has Redis write them")
	case name == "migrate", command.flags&write == 0:
		return nil, errors.New("it is not a command that changes data")
	case name == "hpexpireat", name == "hsetex":
		capFieldDeadline(name, args)
	}
	return command, nil
}
