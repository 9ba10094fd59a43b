package storage

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"cairn/codec"
	"cairn/storage/crashfs"
	"cairn/storage/format"
)

func newClusterFixture(t *testing.T) *fixture {
	f := &fixture{t: t, fs: crashfs.New()}
	options := f.options()
	options.Mode = format.Cluster
	f.require(Build(options, func(*Store) error { return nil }))
	f.open()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) expectSlot(tag string, want ...string) {
	f.t.Helper()
	f.read(func(tx *Tx) {
		var names []string
		slot := codec.Slot([]byte(tag))
		tx.KeysInSlot(0, slot, 100, func(name []byte) { names = append(names, string(name)) })
		if count := tx.CountInSlot(0, slot); !slices.Equal(names, want) || count != int64(len(want)) {
			f.t.Errorf("the slot of %q counts %d keys and holds %q, not %q", tag, count, names, want)
		}
	})
}

func TestSlotsKeepTheirKeysAndCounts(t *testing.T) {
	f := newClusterFixture(t)
	f.write(func(tx *Tx) {
		for _, name := range []string{"{x}2", "x", "{x}1", "{y}1", "{x}gone"} {
			f.step(func() { tx.Key([]byte(name)).setText("v") })
		}
		for i := range 100 {
			f.step(func() { tx.Key(numbered(i)).setText("v") })
		}
		tx.KeyIn(1, []byte("{x}3")).setText("v")
	})
	f.require(f.Checkpoint())
	f.write(func(tx *Tx) { tx.Key([]byte("{x}gone")).Delete() })
	_, _, err := f.SyncLog()
	f.require(err)
	f.crash()
	f.expectSlot("x", "x", "{x}1", "{x}2")
	for prefix, want := range map[string]int{"": 104, "k0000": 10, "{": 3, "{x}": 2} {
		scanned, listed := 0, 0
		for from, more := []byte(nil), true; more; {
			f.read(func(tx *Tx) {
				tx.LockStore()
				from, more = tx.Scan([]byte(prefix), from, 7, func([]byte, format.Type) { scanned++ })
			})
		}
		f.read(func(tx *Tx) { tx.Keys([]byte(prefix), func([]byte, format.Type) { listed++ }) })
		if scanned != want || listed != want {
			t.Errorf("prefix %q: scanned %d and listed %d keys, not %d", prefix, scanned, listed, want)
		}
	}
	f.write(func(tx *Tx) { tx.Flush(0) })
	f.expectSlot("x")
}

func TestADirectoryAndItsBasesKeepTheirMode(t *testing.T) {
	f := newClusterFixture(t)
	f.write(func(tx *Tx) { tx.Key([]byte("x")).setText("v") })
	base, err := f.Base()
	f.require(err)
	defer func() { f.require(base.Close()) }()
	restored := &fixture{t: t, fs: crashfs.New()}
	from := Restoration{Log: func(*Replay) error { return nil }, Base: func(add func(string, io.Reader) error) error {
		for _, file := range base.Files {
			content, err := base.Open(file.Name)
			f.require(err)
			f.require(errors.Join(add(file.Name, content), content.Close()))
		}
		return nil
	}}
	standalone := restored.options()
	standalone.Mode = format.Standalone
	if err := Restore(standalone, from); err == nil || !strings.Contains(err.Error(), "holds cluster data") {
		t.Errorf("restored a cluster's base as standalone data: %v", err)
	}
	f.require(Restore(restored.options(), from))
	if _, err := Open(standalone); err == nil || !strings.Contains(err.Error(), "cairn export") {
		t.Errorf("opened a cluster's data as standalone: %v", err)
	}
	restored.open()
	defer restored.close()
	restored.expectSlot("x", "x")
}
