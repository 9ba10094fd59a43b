package storage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/storage/crashfs"
	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/remains"
)

const lossyKeys = 200

func lossyName(n int) []byte { return fmt.Appendf(nil, "k%03d", n) }

func lossyText(n, version int) string {
	text := make([]byte, 200)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(version)}).Read(text)
	return string(text)
}

func (f *fixture) writeLossyKeys(version int) {
	f.write(func(tx *Tx) {
		for n := range lossyKeys {
			tx.DiscardIfLost(0, lossyName(n))
			tx.Key(lossyName(n)).setText(lossyText(n, version))
		}
	})
	f.require(f.WaitDurable(f.end()))
}

// stop is close for a store that a check would refuse.
func (f *fixture) stop() {
	f.t.Helper()
	store := f.Store
	f.Store = nil
	f.require(store.Close())
}

// damagedOverOlderValues returns a stopped store. A bad block has version 1 of some keys, and an older table has version 0.
func damagedOverOlderValues(t *testing.T) *fixture {
	f := newFixture(t)
	for version := range 2 {
		f.writeLossyKeys(version)
		f.close()
		f.open()
	}
	f.close()
	f.damageTablesAt(lossyText(lossyKeys/2, 1))
	return f
}

// damageTablesAt damages the blocks of a stopped store that hold a lossyText.
func (f *fixture) damageTablesAt(text string) {
	for name, content := range f.filesUnder(datadir.Folder) {
		if at := strings.Index(content, text[50:70]); datadir.IsTable(name) && at >= 0 {
			f.overwrite(name, int64(at))
		}
	}
}

// withLoss returns an open store that has lost keys.
func withLoss(t *testing.T) *fixture {
	f := damagedOverOlderValues(t)
	f.open()
	if f.require(f.Scrub(t.Context())); !f.Damage().Lost {
		t.Fatal("nothing is lost")
	}
	return f
}

func (f *fixture) removeLostFolder() {
	f.require(f.fs.RemoveAll(datadir.Folder + "/tables/" + loss.Folder))
}

func TestRemovingTheLostFolderIsDamage(t *testing.T) {
	f := withLoss(t)
	f.stop()
	f.removeLostFolder()
	if f.startsOrBlames(loss.ListFile) {
		t.Error("it starts")
	}
	_, err := f.remains().Keys(0, func(k *Remnant) error {
		if string(k.Name) == string(lossyName(lossyKeys/2)) && !k.IsStale {
			t.Error("a repair takes an older value for the right one")
		}
		return nil
	})
	f.require(err)
}

func TestARunningStoreOutlastsTheRemovalOfItsLossFiles(t *testing.T) {
	f := withLoss(t)
	for _, remove := range []func(){f.removeLostFolder, func() { f.removeAll("tables/HAS-LOSSES") }} {
		remove()
		f.require(f.Scrub(t.Context()))
		f.newest("tables/HAS-LOSSES")
		f.newest("tables/lost/LOSSES")
	}
	f.removeLostFolder()
	f.require(f.Forget(t.Context()))
	f.crash()
}

func TestAPowerCutAsALossBeginsOrEndsNeitherStopsAStartNorHidesTheLoss(t *testing.T) {
	f, cuts := damagedOverOlderValues(t), make(chan *crashfs.FS, 1000)
	options := f.options()
	options.FS = errorfs.Wrap(f.fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		concernsLosses := strings.Contains(op.Path, loss.Folder) || strings.Contains(op.Path, loss.ListFile) || strings.HasSuffix(op.Path, datadir.TablesFolder)
		if concernsLosses && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			cuts <- f.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(uint64(len(cuts)), 0))})
		}
		return nil
	}))
	store, err := Open(options)
	f.require(err)
	f.require(errors.Join(store.Scrub(t.Context()), store.Forget(t.Context()), store.Close()))
	close(cuts)
	for disk := range cuts {
		for _, removes := range []bool{false, true} {
			after := cloneOf(t, disk)
			if removes {
				after.removeLostFolder()
			}
			if after.Store, err = Open(after.options()); removes && errors.Is(err, fault.ErrCorrupt) {
				continue
			}
			f.require(err)
			tx := after.NewTx()
			err = tx.Run(Read, 0, nil, func() error {
				if k := tx.Key(lossyName(lossyKeys / 2)); k.Exists() {
					return errors.New("an older value is back")
				}
				return nil
			})
			if after.stop(); err != nil && !errors.Is(err, fault.ErrCorrupt) {
				t.Fatal(err)
			}
		}
	}
}

func (f *fixture) missingKeys() remains.Missing {
	f.t.Helper()
	missing, err := f.remains().Keys(0, func(*Remnant) error { return nil })
	f.require(err)
	return missing
}

func TestLostKeysThatWereWrittenAgainAreNotMissing(t *testing.T) {
	f := withLoss(t)
	f.writeLossyKeys(2)
	inLog := cloneOf(t, f.fs)
	f.stop()
	inTables, withoutList := cloneOf(t, f.fs), cloneOf(t, f.fs)
	withoutList.removeLostFolder()
	for i, damaged := range []*fixture{inLog, inTables, withoutList} {
		if missing := damaged.missingKeys(); missing.AtLeast != 0 {
			t.Errorf("repair %d says that %d keys are missing", i, missing.AtLeast)
		}
	}
	f.open()
	if f.require(f.Forget(t.Context())); f.catalog.Counts(0).Keys != lossyKeys {
		t.Errorf("%d keys are counted once the loss has ended", f.catalog.Counts(0).Keys)
	}
}

func TestKeysThatAnotherCopyGaveUpAreNotMissing(t *testing.T) {
	f := newFixture(t)
	f.writeLossyKeys(0)
	f.write(func(tx *Tx) { tx.logRetain(format.NamespaceSpan(format.TagRoot, 0), nil) })
	f.require(f.WaitDurable(f.end()))
	if missing := cloneOf(t, f.fs).missingKeys(); missing.AtLeast != 0 {
		t.Errorf("a repair says that %d keys are missing", missing.AtLeast)
	}
}

func TestARefusedStartNamesTheRemedies(t *testing.T) {
	_, killed := sampleStore(t)
	for _, pattern := range []string{"log/*.log", "tables/*MANIFEST-*", datadir.FormatFile} {
		f := cloneOf(t, killed)
		f.removeAll(pattern)
		if f.startsOrBlames("restore a backup, or run `cairn repair`") {
			t.Errorf("it starts without %s", pattern)
		}
	}
}
