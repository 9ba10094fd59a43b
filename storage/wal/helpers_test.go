package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

const (
	testDir          = "/"
	testSegmentBytes = 4 << 10
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hooked calls before ahead of each operation, which fails with its error.
func hooked(fs vfs.FS, before func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(before))
}

// testRecord is the nth record of a test's log. Sizes vary, so that frames end anywhere.
func testRecord(n int) []byte { return fmt.Appendf(nil, "%d:%s", n, strings.Repeat("x", n*37%300)) }

func replayAll(fs vfs.FS, from Position) (records [][]byte, end Position, err error) {
	end, err = Replay(fs, testDir, from, func(record []byte, _ Position) error {
		records = append(records, bytes.Clone(record))
		return nil
	}, func(g *Gap) error {
		if g.To <= from {
			return nil
		}
		return g
	})
	return records, end, err
}

func refuse(g *Gap) error { return g }

// requireRecords requires the log from a position on to be test records, from
// number first on. It returns the number of the next, and where the log ends.
func requireRecords(t testing.TB, fs vfs.FS, from Position, first int) (next int, end Position) {
	t.Helper()
	records, end, err := replayAll(fs, from)
	check(t, err)
	for i, record := range records {
		if !bytes.Equal(record, testRecord(first+i)) {
			t.Fatalf("record %d is %.40q", first+i, record)
		}
	}
	return first + len(records), end
}

func requireCount(t testing.TB, fs vfs.FS, want int) {
	t.Helper()
	if got, _ := requireRecords(t, fs, 0, 0); got != want {
		t.Fatalf("the log holds %d records, want %d", got, want)
	}
}

func requireDamage(t testing.TB, err error, name string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), name) {
		t.Fatalf("got %v, want damage that names %s", err, name)
	}
}

// testLog appends test records.
type testLog struct {
	*Log
	t    testing.TB
	next int
}

// openLog recovers a log that has not been trimmed, and continues it.
func openLog(t testing.TB, fs vfs.FS, segmentBytes int64) *testLog {
	t.Helper()
	next, end := requireRecords(t, fs, 0, 0)
	l, err := Open(fs, testDir, end, segmentBytes)
	check(t, err)
	return &testLog{l, t, next}
}

// add appends a record, and waits for it with Write or Sync.
func (l *testLog) add(wait func(Position) error) error {
	record := testRecord(l.next)
	end, err := l.Append(record[:1], record[1:])
	if err != nil {
		return err
	}
	l.next++
	return wait(end)
}

// addSynced appends records that each make a group.
func (l *testLog) addSynced(count int) {
	l.t.Helper()
	for range count {
		check(l.t, l.add(l.Sync))
	}
}

// closedLog returns a disk whose log holds count records, each in a synced frame.
func closedLog(t testing.TB, count int) (*vfs.MemFS, []segment) {
	t.Helper()
	fs := vfs.NewCrashableMem()
	l := openLog(t, fs, testSegmentBytes)
	l.addSynced(count)
	check(t, l.Close())
	return fs, segmentsOf(t, fs)
}

func segmentsOf(t testing.TB, fs vfs.FS) []segment {
	t.Helper()
	segments, err := listSegments(fs, testDir)
	check(t, err)
	return segments
}

// syncedPart is what a power cut is sure to leave.
func syncedPart(fs *vfs.MemFS) *vfs.MemFS { return fs.CrashClone(vfs.CrashCloneCfg{}) }

func readFile(t testing.TB, fs vfs.FS, name string) []byte {
	t.Helper()
	file, err := fs.Open(name)
	check(t, err)
	content, err := io.ReadAll(file)
	check(t, errors.Join(err, file.Close()))
	return content
}

func writeFile(t testing.TB, fs vfs.FS, name string, content []byte) {
	t.Helper()
	file, err := fs.Create(name, vfs.WriteCategoryUnspecified)
	check(t, err)
	_, err = file.Write(slices.Clone(content))
	check(t, errors.Join(err, file.Close()))
}

func flipBit(t testing.TB, fs vfs.FS, name string, offset int) {
	t.Helper()
	content := readFile(t, fs, name)
	content[offset] ^= 1 << (offset % 8)
	writeFile(t, fs, name, content)
}

// frameOffsets returns where each frame of a segment begins, and where the last ends.
func frameOffsets(t testing.TB, fs vfs.FS, s segment) []int {
	t.Helper()
	r := frameReader{file: vfs.NewMemFile(readFile(t, fs, s.name())), segment: s}
	for offsets := []int{0}; ; {
		at := offsets[len(offsets)-1]
		f, ok, err := r.frameAt(int64(at))
		if check(t, err); !ok {
			return offsets
		}
		offsets = append(offsets, at+frameHeaderBytes+len(f.payload))
	}
}
