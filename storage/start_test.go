package storage

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/crashfs"
	"cairn/storage/datadir"
	"cairn/storage/fault"
)

const sampleKeys = 12

// sampleStore returns a store as a clean stop and as kill -9 leave it. It has several
// checkpoints, whose log is gone, and then a key that after kill -9 is only in the log.
func sampleStore(t *testing.T) (stopped, killed *crashfs.FS) {
	f := newFixture(t)
	for n := range sampleKeys {
		f.write(func(tx *Tx) { tx.Key(fmt.Append(nil, n)).setText(strings.Repeat("v", n+1)) })
		f.require(f.WaitDurable(f.end()))
		if n == 3 {
			f.close()
			f.open()
		} else if n < sampleKeys-1 {
			f.require(f.Checkpoint())
		}
	}
	killed = cloneOf(t, f.fs).fs
	f.close()
	return f.fs, killed
}

// cloneOf has all that the operating system has, and no open store.
func cloneOf(t *testing.T, disk *crashfs.FS) *fixture {
	f := &fixture{t: t, fs: crashfs.New()}
	_, err := vfs.Clone(disk, f.fs, datadir.Folder, datadir.Folder, vfs.CloneSync, vfs.CloneSkip(func(name string) bool {
		return strings.Contains(name, "BALLAST") || path.Base(name) == "spare"
	}))
	f.require(err)
	return f
}

// newest returns the last file that matches a pattern within the store's folder, and its content.
func (f *fixture) newest(pattern string) (name, content string) {
	f.t.Helper()
	files := f.filesUnder(datadir.Folder)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		if matches, _ := path.Match(pattern, name); matches {
			return name, files[name]
		}
	}
	f.t.Fatalf("nothing matches %s", pattern)
	return "", ""
}

func (f *fixture) replaceFile(name, content string) {
	f.t.Helper()
	file, err := f.fs.Create(path.Join(datadir.Folder, name), vfs.WriteCategoryUnspecified)
	f.require(err)
	_, err = io.WriteString(file, content)
	f.require(errors.Join(err, file.Sync(), file.Close()))
}

func flipped(content string, at int) string {
	return content[:at] + string([]byte{content[at] ^ 1<<(at%8)}) + content[at+1:]
}

func (f *fixture) requireSample() {
	f.t.Helper()
	for n := range sampleKeys {
		if got := f.text(fmt.Sprint(n)); got != strings.Repeat("v", n+1) {
			f.t.Fatalf("key %d is %q", n, got)
		}
	}
}

// requireStart also requires the stop after it to leave sound files.
func (f *fixture) requireStart() {
	f.t.Helper()
	f.open()
	f.requireSample()
	f.close()
}

// startsOrBlames requires a start with all the data, or a refusal that names a file and changes nothing.
func (f *fixture) startsOrBlames(name string) (started bool) {
	f.t.Helper()
	before := f.filesUnder(datadir.Folder)
	store, err := Open(f.options())
	if err == nil {
		f.Store, f.tx = store, store.NewTx()
		f.requireSample()
		f.close()
		return true
	}
	if !errors.Is(err, fault.ErrCorrupt) || !strings.Contains(err.Error(), name) {
		f.t.Fatalf("got %v, want damage that names %s", err, name)
	}
	if !maps.Equal(before, f.filesUnder(datadir.Folder)) {
		f.t.Fatalf("the start changed files, and then failed with %v", err)
	}
	return false
}

func TestAStartMendsTheManifestFromItsCopy(t *testing.T) {
	stopped, killed := sampleStore(t)
	for _, disk := range []*crashfs.FS{stopped, killed} {
		for _, pattern := range []string{"tables/MANIFEST-*", "tables/copy.*", "tables/OPTIONS-*", "tables/*.log", "tables/marker.manifest.*", "tables/marker.format*"} {
			f := cloneOf(t, disk)
			name, content := f.newest(pattern)
			f.removeAll(name)
			f.requireStart()
			for at := 0; at < len(content); at += 1 + len(content)/5 {
				for _, damaged := range []string{content[:at], flipped(content, at), content[:at] + string(make([]byte, len(content)-at))} {
					f := cloneOf(t, disk)
					f.replaceFile(name, damaged)
					f.requireStart()
				}
			}
		}
	}
}

// That is how a release before the copy leaves it.
func TestAManifestWithoutACopyIsNeverTakenForAnOlderState(t *testing.T) {
	stopped, killed := sampleStore(t)
	for _, disk := range []*crashfs.FS{stopped, killed} {
		alone := cloneOf(t, disk)
		alone.removeAll("tables/copy.*")
		alone.removeAll("log/END")
		name, content := alone.newest("tables/MANIFEST-*")
		refused := 0
		for at := 0; at < len(content); at += 13 {
			for _, damaged := range []string{content[:at], flipped(content, at)} {
				f := cloneOf(t, alone.fs)
				f.replaceFile(name, damaged)
				if f.removeAll([]string{"nothing", "log/*"}[at%2]); !f.startsOrBlames(name) {
					refused++
				}
			}
		}
		for removed, blamed := range map[string]string{name: name, "tables/marker.manifest.*": "marker.manifest", "tables/*": "tables"} {
			f := cloneOf(t, alone.fs)
			if f.removeAll(removed); f.startsOrBlames(blamed) || refused == 0 {
				t.Errorf("it starts without %s, or after any damage", removed)
			}
		}
	}
}

func TestLogThatACheckpointCoversIsNotNeeded(t *testing.T) {
	stopped, killed := sampleStore(t)
	name, content := cloneOf(t, killed).newest("log/*.log")
	for _, disk := range []*crashfs.FS{stopped, killed} {
		f := cloneOf(t, disk)
		f.replaceFile(name, flipped(content, 50))
		f.requireStart()
	}
	for _, damage := range []func(*fixture){
		func(f *fixture) { f.removeAll("log/*.log") },
		func(f *fixture) { f.removeAll("log/*.log"); f.removeAll(datadir.CleanFile) }, // A replica writes none.
		func(f *fixture) { f.require(f.fs.RemoveAll(datadir.Folder + "/log")) },
		func(f *fixture) { f.replaceFile(name, content[:100]) },
	} {
		f := cloneOf(t, stopped)
		damage(f)
		f.requireStart()
	}
}

func TestAStartThatLacksAcknowledgedLogChangesNothing(t *testing.T) {
	_, killed := sampleStore(t)
	name, content := cloneOf(t, killed).newest("log/*.log")
	last := len(strings.TrimRight(content, "\x00")) - 1
	for i, damage := range []func(*fixture){
		func(f *fixture) { f.removeAll(name) },
		func(f *fixture) { f.replaceFile(name, content[:last]) },
		func(f *fixture) { f.replaceFile(name, flipped(content, last)) },
		func(f *fixture) { f.replaceFile(name, string(make([]byte, len(content)))) },
	} {
		f := cloneOf(t, killed)
		damage(f)
		if _, err := Check(f.options(), checkTestKey); err == nil || f.startsOrBlames(name) {
			t.Errorf("damage %d goes unnoticed", i)
		}
	}
}

func TestAStartWithTooFewDatabasesChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.write(func(tx *Tx) { tx.KeyIn(9, []byte("k")).setText("v") })
	f.require(f.WaitDurable(f.end()))
	killed := cloneOf(t, f.fs)
	before, options := killed.filesUnder(datadir.Folder), killed.options()
	options.Databases = 2
	if _, err := Open(options); err == nil || !maps.Equal(before, killed.filesUnder(datadir.Folder)) {
		t.Errorf("got %v, or the files have changed", err)
	}
}

// overwrite changes a file in place, as a disk would.
func (f *fixture) overwrite(name string, at int64) {
	file, err := f.fs.OpenReadWrite(path.Join(datadir.Folder, name), vfs.WriteCategoryUnspecified)
	f.require(err)
	_, err = file.WriteAt([]byte("damage"), at)
	f.require(errors.Join(err, file.Sync(), file.Close()))
}

func TestTheScrubMendsTheLogAndTheManifest(t *testing.T) {
	_, killed := sampleStore(t)
	for _, pattern := range []string{"log/*.log", "tables/MANIFEST-*", "tables/copy.*", "tables/marker.manifest.*"} {
		for _, removes := range []bool{false, true} {
			f := cloneOf(t, killed)
			f.open()
			f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("before") })
			f.require(f.WaitDurable(f.end()))
			if name, content := f.newest(pattern); removes || content == "" {
				f.removeAll(name)
			} else {
				f.overwrite(name, 40)
			}
			f.require(f.Scrub(t.Context()))
			if damage := f.Damage(); damage.Found != 1 || damage.Lost || len(damage.Files) > 0 {
				t.Errorf("%s: got %+v", pattern, damage)
			}
			f.write(func(tx *Tx) { tx.Key([]byte("later")).setText("after") })
			f.require(f.Checkpoint())
			if f.crash(); f.text("k") != "before" || f.text("later") != "after" {
				t.Errorf("%s: a key is lost", pattern)
			}
			f.requireSample()
			f.close()
		}
	}
}

func TestAReaderThatMeetsDamageStartsOver(t *testing.T) {
	f := newFixture(t)
	old := f.baseWith("old")
	for _, text := range []string{"a value that the log will lose", "new"} {
		f.write(func(tx *Tx) { tx.Key([]byte("k")).setText(text) })
		f.require(f.WaitDurable(f.end()))
	}
	segment, content := f.newest("log/*.log")
	f.overwrite(segment, int64(strings.Index(content, "will lose")))
	if _, err := io.Copy(io.Discard, old.Log); !errors.Is(err, ErrLogTrimmed) {
		t.Fatalf("the reader gave %v", err)
	}
	f.require(f.AwaitContainment(t.Context()))
	if _, err := f.ReadLog(old.Place); !errors.Is(err, ErrLogTrimmed) {
		t.Errorf("the damaged log is still offered: %v", err)
	}
	if f.crash(); f.text("k") != "new" {
		t.Errorf("k is %q", f.text("k"))
	}
}

func TestABaseNeverTakesADamagedManifest(t *testing.T) {
	f := newFixture(t)
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("v") })
	f.require(f.Checkpoint())
	name, _ := f.newest("tables/MANIFEST-*")
	f.overwrite(name, 50)
	f.removeAll("tables/OPTIONS-*")
	if copied, _ := following(t, f.baseWith("new")); copied.text("k") != "new" || f.Damage().Found != 1 {
		t.Errorf("the copy has %q, after %+v", copied.text("k"), f.Damage())
	}
}

func TestDataWithoutItsFormatFileIsDamagedAndNotAbsent(t *testing.T) {
	stopped, _ := sampleStore(t)
	f := cloneOf(t, stopped)
	f.removeAll(datadir.FormatFile)
	if _, err := Check(f.options(), checkTestKey); !HasData(f.options()) || !errors.Is(err, fault.ErrCorrupt) {
		t.Errorf("HasData gives %v, and a check %v", HasData(f.options()), err)
	}
}
