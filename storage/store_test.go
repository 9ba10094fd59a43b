package storage

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/crashfs"
	"cairn/storage/format"
)

// The types of these tests.
const (
	typeBytes format.Type = iota + 1
	typeMaps              // A sorted tree, a table and a list.
)

// fixture is a store in memory, with a clock that tests move and so little
// memory that checkpoints, evictions and spills happen all the time.
type fixture struct {
	*Store
	t     testing.TB
	fs    *crashfs.FS
	tx    *Tx
	clock atomic.Int64
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, fs: crashfs.New()}
	f.clock.Store(1_000_000)
	f.open()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) options() Options {
	return Options{
		Dir: "/", FS: f.fs, Settings: Settings{MemoryBytes: 1 << 20},
		Log: slog.New(slog.NewTextHandler(f.t.Output(), nil)),
		Now: func() time.Time { return time.UnixMilli(f.clock.Load()) },
	}
}

func (f *fixture) require(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) open() {
	f.t.Helper()
	var err error
	f.Store, err = Open(f.options())
	f.require(err)
	f.tx = f.NewTx()
}

func (f *fixture) close() {
	f.t.Helper()
	if store := f.Store; store != nil {
		f.Store = nil
		f.require(store.Close())
		f.check()
	}
}

func (f *fixture) check() Report {
	f.t.Helper()
	report, err := Check(f.options(), checkTestKey)
	f.require(err)
	return report
}

func checkTestKey(k Key) error {
	if k.Type() != typeMaps {
		return nil
	}
	return errors.Join(k.Tree(0).Check(true), k.Table(1).Check(true), k.Tree(2).Check(false))
}

// crash cuts the power once all commits are durable, and recovers.
func (f *fixture) crash() {
	f.t.Helper()
	f.require(f.WaitDurable(f.end()))
	survivor := f.fs.CrashClone(vfs.CrashCloneCfg{})
	f.close()
	f.fs = survivor
	f.check()
	f.open()
}

func (f *fixture) write(body func(tx *Tx)) {
	f.t.Helper()
	f.require(f.tx.Run(Write, 0, nil, func() error { body(f.tx); return nil }))
}

func (f *fixture) read(body func(tx *Tx)) {
	f.t.Helper()
	f.require(f.tx.Run(Read, 0, nil, func() error { body(f.tx); return nil }))
}
