package wal

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func TestReplayFromEachRecord(t *testing.T) {
	const count = 80
	disk, _ := closedLog(t, count)
	starts := []Position{0}
	_, err := Replay(disk, testDir, 0, func(_ []byte, end Position) error {
		starts = append(starts, end)
		return nil
	}, refuse)
	check(t, err)
	for n, from := range starts {
		if next, end := requireRecords(t, disk, from, n); next != count || end != starts[count] {
			t.Fatalf("from record %d, the log ends at record %d and position %d", n, next, end)
		}
	}
}

func TestTornTailIsCut(t *testing.T) {
	disk := vfs.NewCrashableMem()
	l := openLog(t, disk, testSegmentBytes)
	l.addSynced(4)
	witness := readFile(t, disk, witnessName) // The last frame's sync is never to end.
	l.addSynced(1)
	check(t, l.Close())
	s := segmentsOf(t, disk)[0]
	name, offsets := s.name(), frameOffsets(t, disk, s)
	whole := readFile(t, disk, name)
	for at := offsets[4]; at < offsets[5]; at++ {
		for _, tear := range []func(vfs.FS){
			func(fs vfs.FS) { flipBit(t, fs, name, at) },
			func(fs vfs.FS) { writeFile(t, fs, name, append(whole[:at:at], make([]byte, len(whole)-at)...)) },
		} {
			torn := syncedPart(disk)
			writeFile(t, torn, witnessName, witness)
			tear(torn)
			requireCount(t, torn, 4)
			l := openLog(t, torn, testSegmentBytes)
			l.addSynced(2)
			check(t, l.Close())
			requireCount(t, torn, 6)
		}
	}
}

// TestFramesAfterAHoleStayCut has the disk keep later unsynced frames, but not an earlier one.
func TestFramesAfterAHoleStayCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // No time passes, so nothing is synced unasked.
		disk := vfs.NewMem()
		l := openLog(t, disk, testSegmentBytes)
		l.addSynced(2)
		for range 5 {
			check(t, l.add(l.Write))
		}
		witness := readFile(t, disk, witnessName)
		check(t, l.Close())
		writeFile(t, disk, witnessName, witness)
		s := segmentsOf(t, disk)[0]
		flipBit(t, disk, s.name(), frameOffsets(t, disk, s)[3])
		l = openLog(t, disk, testSegmentBytes)
		l.addSynced(1)
		check(t, l.Close())
		requireCount(t, disk, 4)
	})
}

func TestDamageBeforeTheLastGroupIsAnErrorWithoutAWitness(t *testing.T) {
	disk, segments := closedLog(t, 50)
	check(t, errors.Join(disk.Remove(witnessName), SyncDir(disk, testDir)))
	for i, s := range segments {
		offsets := frameOffsets(t, disk, s)
		if i == len(segments)-1 {
			offsets = offsets[:len(offsets)-1]
		}
		for at := 0; at < offsets[len(offsets)-1]; at += 3 {
			damaged := syncedPart(disk)
			flipBit(t, damaged, s.name(), at)
			_, _, err := replayAll(damaged, 0)
			requireDamage(t, err, s.name())
		}
	}
}

// TestDamageIsFoundAcrossAWideHole puts the frame that tells of the damage at
// each offset around the edge of the search's window.
func TestDamageIsFoundAcrossAWideHole(t *testing.T) {
	s := segment{salt: 0x0123456789abcdef}
	for hole := 64<<10 - 2*frameHeaderBytes; hole < 64<<10+frameHeaderBytes; hole++ {
		disk := vfs.NewMem()
		writeFile(t, disk, s.name(), append(make([]byte, hole), testFrame(s.salt, 100, 100, "late")...))
		requireDamage(t, Verify(disk, testDir), s.name())
	}
}

func TestVerifyReadsTheBacklog(t *testing.T) {
	disk, segments := closedLog(t, 50)
	flipBit(t, disk, segments[0].name(), frameHeaderBytes)
	_, _, err := replayAll(disk, segments[1].start)
	check(t, err)
	requireDamage(t, Verify(disk, testDir), segments[0].name())
}

func TestMissingSegments(t *testing.T) {
	disk, segments := closedLog(t, 80)
	last := len(segments) - 1
	for name, c := range map[string]struct {
		missing    []segment
		checkpoint Position
		named      string
	}{
		"the first":                   {segments[:1], 0, segments[1].name()},
		"one between":                 {segments[1:2], 0, segments[2].name()},
		"the one with the checkpoint": {segments[last:], segments[last].start + 1, segments[last].name()},
		"all":                         {segments, segments[1].start, testDir},
	} {
		t.Run(name, func(t *testing.T) {
			damaged := syncedPart(disk)
			for _, s := range c.missing {
				check(t, damaged.Remove(s.name()))
			}
			_, _, err := replayAll(damaged, c.checkpoint)
			requireDamage(t, err, c.named)
		})
	}
}

// TestReadErrorIsNoTornTail fails each operation of a replay in turn.
func TestReadErrorIsNoTornTail(t *testing.T) {
	disk, _ := closedLog(t, 30)
	for step := 1; ; step++ {
		left := step
		_, _, err := replayAll(hooked(disk, func(errorfs.Op) error {
			if left--; left == 0 {
				return errorfs.ErrInjected
			}
			return nil
		}), 0)
		if left > 0 {
			check(t, err)
			return
		}
		if !errors.Is(err, errorfs.ErrInjected) {
			t.Fatalf("step %d failed, and Replay returned %v", step, err)
		}
	}
}

// TestReplaySyncsWhatItReads is kill -9, a restart, and then a power cut.
func TestReplaySyncsWhatItReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		l := openLog(t, disk, testSegmentBytes)
		check(t, l.add(l.Write))
		requireCount(t, disk, 1)
		requireCount(t, syncedPart(disk), 1)
		check(t, l.Close())
	})
}

func testFrame(salt uint64, start, synced Position, record string) []byte {
	frame := append(binary.AppendUvarint(make([]byte, frameHeaderBytes), uint64(len(record))), record...)
	sealFrame(frame, salt, start, synced)
	return frame
}

// FuzzReplay reads a good frame, then a sealed one with any payload, then any bytes.
func FuzzReplay(f *testing.F) {
	s := segment{salt: 0x0123456789abcdef}
	f.Add([]byte("\x02ab\x00"), testFrame(s.salt, 9, 9, "next"))
	f.Add([]byte("\x05ab"), []byte{})
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), []byte{})
	f.Add([]byte{}, testFrame(s.salt, 50, 50, "late"))
	f.Add([]byte{0}, append(testFrame(s.salt, 6, 6, "long")[:lengthAt], slices.Repeat([]byte{0xff}, 40)...))
	f.Fuzz(func(t *testing.T, payload, rest []byte) {
		frame := append(make([]byte, frameHeaderBytes), payload...)
		sealFrame(frame, s.salt, 5, 5)
		disk, content := vfs.NewMem(), slices.Concat(testFrame(s.salt, 0, 0, "good"), frame, rest)
		writeFile(t, disk, s.name(), content)
		records, end, err := replayAll(disk, 0)
		if len(records) == 0 || string(records[0]) != "good" {
			t.Fatalf("the good record is lost: %q, %v", records, err)
		}
		if err != nil {
			requireDamage(t, err, s.name())
		} else if end < Position(5+len(payload)) || end > Position(len(content)) {
			t.Fatalf("a payload of %d bytes in a file of %d ends at %d", len(payload), len(content), end)
		}
	})
}
