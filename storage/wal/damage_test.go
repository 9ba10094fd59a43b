package wal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// killedLog returns a disk as kill -9 leaves it, with count records that each are a synced frame.
func killedLog(t *testing.T, count int) (*vfs.MemFS, []segment) {
	disk := vfs.NewCrashableMem()
	l := openLog(t, disk, testSegmentBytes)
	l.addSynced(count)
	witness := readFile(t, disk, witnessName)
	check(t, l.Close())
	killed := syncedPart(disk)
	writeFile(t, killed, witnessName, witness)
	return killed, segmentsOf(t, killed)
}

func clone(t *testing.T, disk vfs.FS) *vfs.MemFS {
	to := vfs.NewCrashableMem()
	_, err := vfs.Clone(disk, to, testDir, testDir)
	check(t, err)
	return to
}

func TestAnyLossAtTheEndIsNoticed(t *testing.T) {
	disk, segments := killedLog(t, 30)
	newest := segments[len(segments)-1]
	name, offsets := newest.name(), frameOffsets(t, disk, newest)
	whole := readFile(t, disk, name)
	for at := range offsets[len(offsets)-1] {
		for _, damage := range []func(vfs.FS){
			func(fs vfs.FS) { flipBit(t, fs, name, at) },
			func(fs vfs.FS) { writeFile(t, fs, name, whole[:at]) },
			func(fs vfs.FS) { writeFile(t, fs, name, append(whole[:at:at], make([]byte, len(whole)-at)...)) },
			func(fs vfs.FS) { check(t, fs.Remove(name)) },
		} {
			damaged := clone(t, disk)
			damage(damaged)
			_, _, err := replayAll(damaged, 0)
			requireDamage(t, err, name)
		}
	}
}

func TestAfterAPowerCutOnlyTheLastSecondLacksAWitness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		l := openLog(t, disk, testSegmentBytes)
		l.addSynced(3)
		s := segmentsOf(t, disk)[0]
		last := frameOffsets(t, disk, s)[2]

		cut, removed := syncedPart(disk), syncedPart(disk)
		writeFile(t, cut, s.name(), readFile(t, cut, s.name())[:last])
		check(t, removed.Remove(s.name()))
		time.Sleep(idleSyncInterval)
		synctest.Wait()
		flipped := syncedPart(disk)
		flipBit(t, flipped, s.name(), last)
		for _, damaged := range []vfs.FS{cut, removed, flipped} {
			_, _, err := replayAll(damaged, 0)
			requireDamage(t, err, s.name())
		}
		check(t, l.Close())
	})
}

func TestDamageThatCostsNothingStopsNothing(t *testing.T) {
	const count = 30
	disk, segments := killedLog(t, count)
	newest := segments[len(segments)-1]
	offsets := frameOffsets(t, disk, newest)
	for _, damage := range []func(vfs.FS){
		func(fs vfs.FS) { flipBit(t, fs, witnessName, 25) },
		func(fs vfs.FS) { writeFile(t, fs, witnessName, nil) },
		func(fs vfs.FS) { check(t, fs.Remove(witnessName)) },
		func(fs vfs.FS) {
			writeFile(t, fs, newest.name(), readFile(t, fs, newest.name())[:offsets[len(offsets)-1]+frameHeaderBytes])
		},
	} {
		damaged := clone(t, disk)
		damage(damaged)
		requireCount(t, damaged, count)
	}
}

// endsOf returns the position before each record, and after the last.
func endsOf(t *testing.T, disk vfs.FS) []Position {
	ends := []Position{0}
	_, err := Replay(disk, testDir, 0, func(_ []byte, end Position) error {
		ends = append(ends, end)
		return nil
	}, refuse)
	check(t, err)
	return ends
}

func TestOnlyDamageAfterTheCheckpointMatters(t *testing.T) {
	const count = 12
	disk, segments := killedLog(t, count)
	name, offsets, ends := segments[0].name(), frameOffsets(t, disk, segments[0]), endsOf(t, disk)
	for bad := range count {
		damaged := clone(t, disk)
		flipBit(t, damaged, name, offsets[bad]+bad*3)
		for checkpoint, from := range ends {
			if checkpoint <= bad {
				_, _, err := replayAll(damaged, from)
				requireDamage(t, err, name)
			} else if next, _ := requireRecords(t, damaged, from, checkpoint); next != count {
				t.Fatalf("with record %d bad, the log from %d on ends at %d", bad, checkpoint, next)
			}
		}
	}
}

func TestReplayGoesOnAfterEachGap(t *testing.T) {
	disk, segments := killedLog(t, 80)
	ends := endsOf(t, disk)
	flipBit(t, disk, segments[0].name(), frameOffsets(t, disk, segments[0])[3])
	check(t, disk.Remove(segments[1].name()))
	var gaps [][2]Position
	end, err := Replay(disk, testDir, 0, func(record []byte, end Position) error {
		if !bytes.Equal(record, testRecord(slices.Index(ends, end)-1)) {
			t.Errorf("the record before %d is %.20q", end, record)
		}
		return nil
	}, func(g *Gap) error {
		gaps = append(gaps, [2]Position{g.From, g.To})
		return nil
	})
	want := [][2]Position{{ends[3], ends[4]}, {segments[1].start, segments[2].start}}
	if check(t, err); !slices.Equal(gaps, want) || end != ends[80] {
		t.Fatalf("got the gaps %v and the end %d, want %v and %d", gaps, end, want, ends[80])
	}
}

func TestAnUnreadableTailIsNotTorn(t *testing.T) {
	disk, segments := killedLog(t, 5)
	check(t, disk.Remove(witnessName))
	last := int64(frameOffsets(t, disk, segments[0])[4])
	_, _, err := replayAll(hooked(disk, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt && op.Offset >= last {
			return syscall.EIO
		}
		return nil
	}), 0)
	requireDamage(t, err, segments[0].name())
}

func TestAReaderPassesDamageBehindItAndReportsAll(t *testing.T) {
	disk := vfs.NewMem()
	l := openLog(t, disk, testSegmentBytes)
	var reported []string
	l.OnDamage(func(g *Gap) { reported = append(reported, g.Path) })
	l.addSynced(3)
	middle := l.End()
	l.addSynced(3)
	s := segmentsOf(t, disk)[0]
	flipBit(t, disk, s.name(), frameOffsets(t, disk, s)[1])
	read := func(from Position) (int64, error) {
		r, err := l.NewReader(from)
		check(t, err)
		defer r.Close()
		return io.Copy(io.Discard, r)
	}
	if n, err := read(middle); err != nil || Position(n) != l.End()-middle {
		t.Errorf("a reader past the damage gave %d bytes and %v", n, err)
	}
	_, err := read(0)
	if requireDamage(t, err, s.name()); !errors.Is(err, ErrTrimmed) || len(reported) != 2 || !strings.HasSuffix(reported[0], s.name()) {
		t.Errorf("got %v, and reports of %q", err, reported)
	}
	check(t, l.Close())
}

func TestASegmentThatIsGoneStopsNoTrimAndNoRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		l := openLog(t, disk, testSegmentBytes)
		l.addSynced(80)
		synctest.Wait()
		segments := segmentsOf(t, disk)
		check(t, errors.Join(disk.Remove(segments[0].name()), disk.Remove(segments[1].name()), disk.Remove(spareName)))
		l.addSynced(40)
		check(t, errors.Join(l.Trim(l.End(), 0), l.Close(), Verify(disk, testDir)))
	})
}
