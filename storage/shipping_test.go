package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/crashfs"
	"cairn/storage/datadir"
)

func (f *fixture) text(name string) (text string) {
	f.read(func(tx *Tx) { text = tx.Key([]byte(name)).text() })
	return text
}

func TestASnapshotStaysAsItWas(t *testing.T) {
	f := newFixture(t)
	f.write(func(tx *Tx) {
		fill(tx.Key([]byte("large")))
		tx.Key([]byte("expiring")).SetBytes(typeBytes, nil, tx.Now()+10)
	})
	snapshot, err := f.Snapshot()
	f.require(err)
	f.clock.Add(1000)
	f.write(func(tx *Tx) { tx.Flush(0) })
	f.pauseWorkers()
	f.require(errors.Join(f.collectGarbage(), f.reclaimSpace(), f.reclaimSpace()))
	var seen string
	f.require(snapshot.Keys(0, func(name []byte, key Key) error {
		seen += fmt.Sprint(string(name), key.Tree(0).Len(), " ")
		return checkTestKey(key)
	}))
	if f.require(snapshot.Close()); seen != "expiring0 large20000 " {
		t.Errorf("saw %q", seen)
	}
}

func TestABaseAndItsLogRestoreAnyMoment(t *testing.T) {
	f := newFixture(t)
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("0") })
	base, err := f.Base()
	f.require(err)
	defer func() { f.require(base.Close()) }()
	for i := range 3 { // Enough to rotate and trim the log many times.
		f.clock.Add(1)
		f.write(func(tx *Tx) {
			fill(tx.Key([]byte("large")))
			tx.Key([]byte("k")).setText(fmt.Sprint(i + 1))
		})
	}
	_, _, err = f.SyncLog()
	f.require(err)
	log, err := io.ReadAll(base.Log)
	f.require(err)
	for moment := range int64(4) {
		restored := &fixture{t: t, fs: crashfs.New()}
		f.require(Restore(restored.options(), Restoration{
			Log: func(replay *Replay) error {
				_, err := replay.Apply(bytes.NewReader(log), base.Time+moment)
				return err
			},
			Base: func(add func(string, io.Reader) error) error {
				for _, file := range base.Files {
					content, err := base.Open(file.Name)
					f.require(err)
					f.require(errors.Join(add(file.Name, content), content.Close()))
				}
				return nil
			},
		}))
		restored.fs = restored.fs.CrashClone(vfs.CrashCloneCfg{})
		if restored.open(); restored.text("k") != fmt.Sprint(moment) {
			t.Errorf("moment %d holds %q", moment, restored.text("k"))
		}
		if _, err := restored.ReadLog(f.PlaceOf(restored.end())); !errors.Is(err, ErrOtherHistory) {
			t.Errorf("the restored log continues the original: %v", err)
		}
		restored.close()
	}
	f.require(f.Checkpoint())
	f.write(func(tx *Tx) { tx.Key([]byte("k")).Delete() })
	f.require(f.Checkpoint())
	if _, err := f.ReadLog(base.Place); !errors.Is(err, ErrLogTrimmed) {
		t.Errorf("the log was kept after its reader passed: %v", err)
	}
}

func TestAnUnfinishedBuildLeavesNoStore(t *testing.T) {
	f := &fixture{t: t, fs: crashfs.New()}
	var cutMidway *crashfs.FS
	failed := errors.New("failed")
	buildAnd := func(outcome error) error {
		return Build(f.options(), func(s *Store) error {
			f.tx = s.NewTx()
			f.write(func(tx *Tx) { fill(tx.Key([]byte("large"))) })
			cutMidway = f.fs.CrashClone(vfs.CrashCloneCfg{})
			return outcome
		})
	}
	if err := buildAnd(failed); !errors.Is(err, failed) || HasData(f.options()) {
		t.Fatalf("after a failure: %v", err)
	}
	if f.fs = cutMidway; HasData(f.options()) {
		t.Fatal("a power cut left a store")
	}
	if _, err := Open(f.options()); !errors.Is(err, datadir.ErrUnfinished) {
		t.Fatalf("opening what a power cut left: %v", err)
	}
	f.require(buildAnd(nil))
	if err := buildAnd(nil); !errors.Is(err, ErrHasData) || f.check().Keys != 1 {
		t.Fatalf("building again: %v", err)
	}
}

func TestASorterKeepsEqualKeysInOrderAcrossRuns(t *testing.T) {
	const entries = 20_000
	newFixture(t).read(func(tx *Tx) {
		sorter := tx.NewSorter()
		for i := range uint64(entries) {
			sorter.Add(fmt.Append(nil, "a long shared prefix ", i*7919%500), binary.BigEndian.AppendUint64(nil, i))
		}
		var lastKey []byte
		count, lastValue := 0, uint64(math.MaxUint64)
		for key, value := range sorter.All() {
			if order := bytes.Compare(lastKey, key); order > 0 || order == 0 && binary.BigEndian.Uint64(value) <= lastValue {
				t.Fatalf("%q came after %q", key, lastKey)
			}
			lastKey, lastValue, count = append(lastKey[:0], key...), binary.BigEndian.Uint64(value), count+1
		}
		if count != entries || len(sorter.Runs) < 3 {
			t.Errorf("%d entries in %d runs", count, len(sorter.Runs))
		}
	})
}
