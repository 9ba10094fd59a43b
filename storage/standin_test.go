package storage

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/storage/crashfs"
	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/wal"
)

// filesUnder returns the content of each file in a folder and below, by its path from there.
func (f *fixture) filesUnder(folder string) map[string]string {
	f.t.Helper()
	files := map[string]string{}
	names, _ := f.fs.List(folder)
	for _, name := range names {
		file, err := f.fs.Open(path.Join(folder, name))
		if errors.Is(err, fs.ErrNotExist) { // An open store deletes tables in the background.
			continue
		}
		f.require(err)
		if info, _ := file.Stat(); info.IsDir() {
			for below, content := range f.filesUnder(path.Join(folder, name)) {
				files[path.Join(name, below)] = content
			}
		} else {
			content, err := io.ReadAll(file)
			f.require(err)
			files[name] = string(content)
		}
		f.require(file.Close())
	}
	return files
}

// removeAll durably removes the files that match a pattern within the store's folder.
func (f *fixture) removeAll(pattern string) {
	f.t.Helper()
	for name := range f.filesUnder(datadir.Folder) {
		if matches, _ := path.Match(pattern, name); matches {
			f.require(errors.Join(f.fs.Remove(path.Join(datadir.Folder, name)), wal.SyncDir(f.fs, path.Join(datadir.Folder, path.Dir(name)))))
		}
	}
}

// unstartable returns a closed store that has lost acknowledged log, and its tables.
func unstartable(t *testing.T) (*fixture, map[string]string) {
	f := newFixture(t)
	f.require(f.SetNote(datadir.StampNote, "stamp"))
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("old") })
	f.require(f.Checkpoint())
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("lost") })
	f.require(f.WaitDurable(f.end()))
	survivor := f.fs.CrashClone(vfs.CrashCloneCfg{})
	f.close()
	f.fs = survivor
	f.removeAll("log/*.log")
	return f, f.filesUnder(datadir.Folder + "/tables")
}

func (f *fixture) openWithCopyElsewhere(files FS) *Store {
	f.t.Helper()
	options := f.options()
	options.FS, options.HasCopyElsewhere = files, true
	store, err := Open(options)
	f.require(err)
	return store
}

func (f *fixture) requireStandIn(store *Store, tables map[string]string) {
	f.t.Helper()
	tx := store.NewTx()
	_, snapshotErr := store.Snapshot()
	if _, err := store.Base(); err == nil {
		f.t.Fatal("a stand-in gave a base")
	}
	for i, err := range []error{
		tx.Run(Read, 0, nil, func() error { tx.Key([]byte("k")); return nil }),
		tx.Run(Read, 0, nil, func() error { tx.Count(0); return nil }),
		tx.Run(Write, 0, nil, func() error { tx.SetGlobal("name", []byte("value")); return nil }),
		snapshotErr,
	} {
		if !errors.Is(err, datadir.ErrSetAside) {
			f.t.Fatalf("use %d of a stand-in gave %v", i, err)
		}
	}
	stamp, err := store.Note(datadir.StampNote)
	if damage := store.Damage(); !damage.Lost || !damage.SetAside || stamp != "stamp" || err != nil {
		f.t.Fatalf("a stand-in has %+v and the stamp %q (%v)", damage, stamp, err)
	}
	if !maps.Equal(f.filesUnder(datadir.Folder+"/damaged/1/tables"), tables) {
		f.t.Fatal("the tables that were set aside have changed")
	}
}

func TestAStandInLastsThroughPowerCutsUntilACopyIsIn(t *testing.T) {
	base := newFixture(t).baseWith("new")
	f, tables := unstartable(t)
	var mu sync.Mutex
	var survivors []*crashfs.FS
	rng := rand.New(rand.NewPCG(1, 2))
	store := f.openWithCopyElsewhere(errorfs.Wrap(f.fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpLink {
			mu.Lock()
			defer mu.Unlock()
			survivors = append(survivors, f.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(3), RNG: rng}))
		}
		return nil
	})))
	f.requireStandIn(store, tables)
	store.Follow()
	f.require(store.Replace(t.Context(), copyOf(base)))
	if damage := store.Damage(); damage.Lost || damage.SetAside {
		t.Errorf("after a full sync there is %+v", damage)
	}
	f.require(store.Close())

	healed := 0
	for _, survivor := range survivors {
		after := &fixture{t: t, fs: survivor}
		if store := after.openWithCopyElsewhere(survivor); store.Damage().SetAside {
			after.requireStandIn(store, tables)
			after.require(store.Close())
		} else {
			after.Store, after.tx, healed = store, store.NewTx(), healed+1
			if left := after.filesUnder(datadir.Folder + "/damaged"); after.text("k") != "new" || len(left) > 0 {
				t.Fatalf("k is %q, and %d files are still set aside", after.text("k"), len(left))
			}
			after.close()
		}
	}
	if healed == 0 || healed == len(survivors) {
		t.Errorf("%d of %d cuts left the copy", healed, len(survivors))
	}
}

func TestADamagedStandInOverwritesNothing(t *testing.T) {
	f, tables := unstartable(t)
	for range 3 {
		store := f.openWithCopyElsewhere(f.fs)
		f.requireStandIn(store, tables)
		f.require(store.Close())
		f.removeAll("log/*.log")
		f.removeAll(datadir.CleanFile)
	}
}

func TestAStandInNeverServesAlone(t *testing.T) {
	f, _ := unstartable(t)
	f.require(f.openWithCopyElsewhere(f.fs).Close())
	_, openErr := Open(f.options())
	_, checkErr := Check(f.options(), checkTestKey)
	for _, err := range []error{openErr, checkErr} {
		if !errors.Is(err, fault.ErrCorrupt) || !strings.Contains(err.Error(), "cairn repair") {
			t.Errorf("got %v", err)
		}
	}
}
