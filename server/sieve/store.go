package sieve

import (
	"log/slog"
	"time"

	"cairn/conf"
	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/server/command"
	"cairn/server/reply"
	"cairn/server/script"
	"cairn/server/version"
	"cairn/storage"
)

// libraryPatience is far more than Redis gives a library, so that a busy machine does not fail a sound one.
const libraryPatience = 10 * time.Second

// LibraryCheck returns a function that tries a library of functions, and keeps nothing.
func LibraryCheck() func(source []byte) error {
	// A server's own engine would fail every library while that server stops.
	engine := &script.Engine{Options: script.Options{
		Config: conf.NewLive(conf.Default()).Load, Log: slog.New(slog.DiscardHandler), Replies: new(reply.Budget), RedisVersion: version.Redis,
	}}
	return func(source []byte) error {
		_, err := engine.NewLibrary(string(source), libraryPatience)
		return err
	}
}

// WithinTransaction returns a sieve for a replayer's Step, which looks into the transaction that is running.
func WithinTransaction(table *command.Table, tx *storage.Tx, tell obstacle.Listener) *Sieve {
	return forStore(table, tx, tell, tx.Step)
}

// BetweenTransactions returns a sieve for a replayer's Run.
func BetweenTransactions(table *command.Table, tx *storage.Tx, tell obstacle.Listener) *Sieve {
	return forStore(table, tx, tell, func(look func() error) error { return tx.Run(storage.Read, 0, nil, look) })
}

func forStore(table *command.Table, tx *storage.Tx, tell obstacle.Listener, run func(look func() error) error) *Sieve {
	ask := func(question func() bool) (answer bool, err error) {
		err = run(func() error {
			answer = question()
			return nil
		})
		return answer, err
	}
	return &Sieve{
		Table: table, Tell: tell, CheckLibrary: LibraryCheck(),
		Exists: func(db int, name []byte) (bool, error) {
			return ask(func() bool { return tx.ExistsIn(db, name) })
		},
		HasLibrary: func(name []byte) (bool, error) {
			return ask(func() bool { return tx.Global(dump.LibraryPrefix+string(name)) != nil })
		},
	}
}
