// Package wal is cairn's log: an ordered stream of opaque records, kept in
// checksummed segment files and made durable by group commit.
//
// A segment is a run of frames, one for each write to the file:
//
//	salt u64 | crc32c u32 | payload length u64 | position u64 | synced u64 | payload
//
// The salt is random and stands in the file's name. It tells this segment's
// frames from those left in a reused file, and from look-alikes in user data.
// The payload is whole records, each prefixed with its length.
package wal

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Position counts the bytes of the record stream. Frames do not count, so a
// position means the same in every copy of a log.
type Position uint64

const (
	frameHeaderBytes = 36
	checksumAt       = 8
	lengthAt         = 12
	positionAt       = 20
	syncedAt         = 28

	segmentNameFormat = "%016x-%016x.log"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type segment struct {
	start Position
	salt  uint64
	bytes int64 // The file's size, whether used or not.
}

func newSegment(start Position, bytes int64) segment {
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // Documented never to fail.
	return segment{start: start, salt: binary.LittleEndian.Uint64(salt[:]) | 1, bytes: bytes}
}

func (s segment) name() string { return fmt.Sprintf(segmentNameFormat, uint64(s.start), s.salt) }

// listSegments returns the segments in dir, oldest first. A missing folder has none.
func listSegments(fs vfs.FS, dir string) ([]segment, error) {
	names, err := fs.List(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var segments []segment
	for _, name := range names {
		var s segment
		if _, err := fmt.Sscanf(name, segmentNameFormat, &s.start, &s.salt); err != nil || s.name() != name {
			continue
		}
		info, err := fs.Stat(fs.PathJoin(dir, name))
		if err != nil {
			return nil, err
		}
		s.bytes = info.Size()
		segments = append(segments, s)
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.start, b.start) })
	return segments, nil
}

// sealFrame fills in the header for which frame begins with room.
func sealFrame(frame []byte, salt uint64, start, synced Position) {
	le := binary.LittleEndian
	le.PutUint64(frame, salt)
	le.PutUint64(frame[lengthAt:], uint64(len(frame)-frameHeaderBytes))
	le.PutUint64(frame[positionAt:], uint64(start))
	le.PutUint64(frame[syncedAt:], uint64(synced))
	le.PutUint32(frame[checksumAt:], crc32.Checksum(frame[lengthAt:], castagnoli))
}

// SyncDir makes the creation, renaming and removal of dir's files durable.
func SyncDir(fs vfs.FS, dir string) error {
	d, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return cmp.Or(d.Sync(), d.Close())
}

// Start returns the position of the oldest segment in dir, or 0 if there is none.
func Start(fs vfs.FS, dir string) (Position, error) {
	segments, err := listSegments(fs, dir)
	if len(segments) == 0 {
		return 0, err
	}
	return segments[0].start, nil
}
