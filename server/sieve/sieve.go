// Package sieve adapts the commands that a Redis has logged to a copy of its data that leaves some keys out.
//
// It keeps no record of those keys. Redis logs only commands that have taken effect, so one that
// needs a key which the copy lacks must concern a key that was left out. Most such commands, like
// DEL and EXPIRE, do no harm on a missing key. The others are replaced here.
package sieve

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cairn/codec"
	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/server/command"
	"cairn/storage"
	"cairn/types/bloom"
)

const (
	errRenamed dump.UnsupportedError = "a new name of a key that was left out"
	errCopied  dump.UnsupportedError = "a copy of a key that was left out"
)

// Command is a command's name and arguments.
type Command = [][]byte

// Sieve needs all its exported fields.
type Sieve struct {
	Table *command.Table
	// Exists reports whether the copy has a key, even one that has expired.
	Exists func(db int, name []byte) (bool, error)
	// CheckLibrary returns why a library of functions does not load, or nil.
	CheckLibrary func(source []byte) error
	// HasLibrary reports whether the copy has a library.
	HasLibrary func(name []byte) (bool, error)
	// Tell hears of what is left out, perhaps more than once.
	Tell obstacle.Listener

	keys [][]byte
}

// Run gives run the commands that take the place of one that was logged in database db. Mostly that is the command itself.
func (s *Sieve) Run(db int, args Command, run func(Command) error) error {
	spec, err := s.Table.FindReplayed(args)
	r := request{Sieve: s, db: db, spec: spec, args: args, run: run}
	switch {
	case spec == nil && belongsToLackedType(args[0]) && len(args) > 1:
		return r.lackedCommand()
	case err != nil:
		return run(args) // It fails.
	}
	switch spec.FullName {
	case "rename", "renamenx":
		return r.rename()
	case "copy", "move":
		return r.copy()
	case "restore", "restore-asking":
		return r.restore()
	case "function|load":
		return r.loadLibrary()
	case "function|restore":
		return r.restoreLibraries()
	case "function|delete":
		return r.deleteLibrary(args[2])
	case "del", "unlink":
		return run(args)
	case "set":
		r.dropXX(3)
	case "msetex":
		pairs, _ := codec.ParseInt(args[1])
		r.dropXX(2 + 2*int(max(0, min(pairs, int64(len(args))))))
	}
	return r.ordinary()
}

// request is one logged command. Its spec is nil if cairn lacks it.
type request struct {
	*Sieve
	db   int
	spec *command.Spec
	args Command
	run  func(Command) error
}

// belongsToLackedType takes a command that cairn does not have. It is true for those that are known to change
// only values of their own type: those of modules, which have a dot by custom, of arrays and of vector sets.
// Any other might be an ordinary command under a new name.
func belongsToLackedType(name []byte) bool {
	return bytes.ContainsRune(name, '.') || command.Mentions([][]byte{name},
		"ARSET", "ARMSET", "ARDEL", "ARDELRANGE", "ARINSERT", "ARRING", "ARSEEK", "VADD", "VREM", "VSETATTR")
}

func (r request) lackedCommand() error {
	name := strings.ToUpper(string(r.args[0]))
	cause := dump.UnsupportedError("the command " + obstacle.Printable(name))
	if strings.HasPrefix(strings.TrimPrefix(name, "_"), "FT.") && !strings.HasPrefix(name, "FT.SUG") { // It names an index, not a key.
		return r.tell(obstacle.Obstacle{Cause: string(cause), Remedy: obstacle.LeaveOut, Subject: obstacle.Index, Name: r.args[1]})
	}
	step := len(r.args)
	if name == "JSON.MSET" || name == "TS.MADD" {
		step = 3
	}
	for i := 1; i < len(r.args); i += step {
		if exists, err := r.Exists(r.db, r.args[i]); err != nil {
			return err
		} else if exists {
			return fmt.Errorf("%w, and cannot leave it out, since it may have changed a key that cairn holds", cause)
		}
		if err := r.leaveOut(cause, r.db, r.args[i]); err != nil {
			return err
		}
	}
	return nil
}

// ordinary runs a command unless its key cannot be here.
func (r request) ordinary() error {
	r.keys = r.spec.AppendKeys(r.keys[:0], r.args)
	defer clear(r.keys)
	switch {
	case slices.ContainsFunc(r.keys, isTooLong) && len(r.keys) > 1:
		return errors.New("one of its keys has a name that is too long, and it cannot be left out without the others")
	case slices.ContainsFunc(r.keys, isTooLong):
		return r.leaveOut(dump.ErrLongName, r.db, r.keys[0])
	case r.spec.Group != "bloom" || len(r.keys) == 0 || r.spec.Name == "bf.reserve": // That has made a new filter in Redis too.
		return r.run(r.args)
	}
	// cairn has these commands, but not the filters that a snapshot holds. One that it began anew would lack items.
	lacked := dump.LackedType(bloom.Kind.Name)
	if exists, err := r.Exists(r.db, r.keys[0]); err != nil {
		return err
	} else if exists || lacked == "" {
		return r.run(r.args)
	}
	return r.leaveOut(lacked, r.db, r.keys[0])
}

func isTooLong(name []byte) bool { return len(name) > storage.MaxNameBytes }

// dropXX removes the condition that a key exists, from the options that begin at an index. It held in Redis.
func (r *request) dropXX(from int) {
	options := r.args[min(from, len(r.args)):]
	at := slices.IndexFunc(options, func(option []byte) bool { return command.Is(option, "XX") })
	if at >= 0 && !command.Mentions(options, "IFEQ", "IFNE", "IFDEQ", "IFDNE") { // With those, XX is a value to compare.
		r.args = slices.Delete(slices.Clone(r.args), from+at, from+at+1)
	}
}

func (r request) rename() error {
	from, to := r.args[1], r.args[2]
	switch exists, err := r.Exists(r.db, from); {
	case err != nil:
		return err
	case !exists:
		return r.replace(errRenamed, r.db, to)
	case isTooLong(to):
		if err := r.run(Command{[]byte("DEL"), from}); err != nil {
			return err
		}
		return r.leaveOut(dump.ErrLongName, r.db, to)
	}
	return r.run(r.args)
}

// copy takes COPY from to [DB db] [REPLACE], and MOVE key db.
func (r request) copy() error {
	from, to, db, cause := r.args[1], r.args[2], int64(r.db), errCopied
	if r.spec.Name == "move" {
		to, cause = from, errRenamed
		db, _ = codec.ParseInt(r.args[2])
	}
	for i := 3; i < len(r.args)-1; i++ {
		if command.Is(r.args[i], "DB") {
			db, _ = codec.ParseInt(r.args[i+1])
		}
	}
	switch exists, err := r.Exists(r.db, from); {
	case err != nil:
		return err
	case !exists:
		return r.replace(cause, int(db), to)
	case isTooLong(to):
		return r.leaveOut(dump.ErrLongName, int(db), to)
	}
	return r.run(r.args)
}

func (r request) restore() error {
	rest, cause := dump.SiftPayload(r.args[3])
	if rest == nil {
		return r.replace(cause, r.db, r.args[1])
	} else if cause != "" {
		if err := r.leaveOut(cause, r.db, r.args[1]); err != nil {
			return err
		}
		r.args = slices.Replace(slices.Clone(r.args), 3, 4, rest)
	}
	return r.ordinary()
}

// replace deletes a key to which Redis has given a value that is left out.
func (r request) replace(cause dump.UnsupportedError, db int, name []byte) error {
	selects := func(db int) Command { return Command{[]byte("SELECT"), strconv.AppendInt(nil, int64(db), 10)} }
	for _, step := range []Command{selects(db), {[]byte("DEL"), name}, selects(r.db)} {
		if err := r.run(step); err != nil {
			return err
		}
	}
	return r.leaveOut(cause, db, name)
}

func (r request) leaveOut(cause dump.UnsupportedError, db int, name []byte) error {
	return r.tell(dump.KeyObstacle(cause, db, name))
}

func (r request) tell(o obstacle.Obstacle) error {
	o.MayRepeat = true
	return r.Tell(o)
}
