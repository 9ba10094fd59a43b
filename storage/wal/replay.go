package wal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrDamaged is wrapped by errors about a log that lost records which had been
// synced. A torn tail, which no client was told of, is not damage.
var ErrDamaged = errors.New("the log is damaged")

// Replay calls apply with every record from position from on, and the position
// after that record. It returns where the log ends. The record is valid only
// during the call.
//
// Each file is synced before it is read: after kill -9 it may hold records that
// reached only the page cache, and nothing may be built on those.
func Replay(fs vfs.FS, dir string, from Position, apply func(record []byte, end Position) error) (Position, error) {
	segments, err := listSegments(fs, dir)
	if err != nil || len(segments) == 0 && from == 0 {
		return 0, err
	}
	if len(segments) == 0 {
		return 0, fmt.Errorf("%w: %s holds no segment, though there is a checkpoint at position %d", ErrDamaged, dir, from)
	}
	for len(segments) > 1 && segments[1].start <= from {
		segments = segments[1:]
	}
	end, previous := min(from, segments[0].start), "the checkpoint"
	for _, s := range segments {
		path := fs.PathJoin(dir, s.name())
		if s.start != end {
			return 0, fmt.Errorf("%w: %s ends at position %d, but the next segment, %s, begins at %d", ErrDamaged, previous, end, path, s.start)
		}
		if end, err = replaySegment(fs, path, s, from, apply); err != nil {
			return 0, fmt.Errorf("%s: %w", path, err)
		}
		previous = path
	}
	if end < from {
		return 0, fmt.Errorf("%s: %w: it ends at position %d, before the checkpoint at %d", previous, ErrDamaged, end, from)
	}
	return end, nil
}

// Verify reads every retained segment, also those before the last checkpoint.
func Verify(fs vfs.FS, dir string) error {
	segments, err := listSegments(fs, dir)
	if err != nil || len(segments) == 0 {
		return err
	}
	_, err = Replay(fs, dir, segments[0].start, func([]byte, Position) error { return nil })
	return err
}

func replaySegment(fs vfs.FS, path string, s segment, from Position, apply func([]byte, Position) error) (Position, error) {
	file, err := fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	if err := file.SyncData(); err != nil {
		return 0, err
	}
	r := frameReader{file: file, segment: s}
	position, offset := s.start, int64(0)
	for {
		f, ok, err := r.frameAt(offset)
		if err != nil {
			return 0, err
		}
		if !ok || f.start != position {
			return position, r.requireTornTail(offset, position)
		}
		for rest := f.payload; len(rest) > 0; {
			length, n := binary.Uvarint(rest)
			if n <= 0 || length > uint64(len(rest)-n) {
				return 0, fmt.Errorf("%w: bad record length in the frame at offset %d", ErrDamaged, offset)
			}
			size := n + int(length)
			position += Position(size)
			if position > from {
				if err := apply(rest[n:size], position); err != nil {
					return 0, err
				}
			}
			rest = rest[size:]
		}
		offset += frameHeaderBytes + int64(len(f.payload))
	}
}

type frame struct {
	start, synced Position
	payload       []byte
}

type frameReader struct {
	file    vfs.File
	segment segment
	buffer  []byte
}

// frameAt reports false where no whole, intact frame of this segment stands.
func (r *frameReader) frameAt(offset int64) (frame, bool, error) {
	room := r.segment.bytes - offset - frameHeaderBytes
	if room < 0 {
		return frame{}, false, nil
	}
	var header [frameHeaderBytes]byte
	if _, err := r.file.ReadAt(header[:], offset); err != nil {
		return frame{}, false, err
	}
	le := binary.LittleEndian
	length := le.Uint64(header[lengthAt:])
	if le.Uint64(header[:]) != r.segment.salt || length == 0 || length > uint64(room) {
		return frame{}, false, nil
	}
	r.buffer = slices.Grow(r.buffer[:0], int(length))[:length]
	if _, err := r.file.ReadAt(r.buffer, offset+frameHeaderBytes); err != nil {
		return frame{}, false, err
	}
	sum := crc32.Update(crc32.Checksum(header[lengthAt:], castagnoli), castagnoli, r.buffer)
	f := frame{Position(le.Uint64(header[positionAt:])), Position(le.Uint64(header[syncedAt:])), r.buffer}
	return f, sum == le.Uint32(header[checksumAt:]), nil
}

// requireTornTail looks past the last good frame for one that says the log had
// been synced beyond it.
func (r *frameReader) requireTornTail(tail int64, end Position) error {
	salt := binary.LittleEndian.AppendUint64(nil, r.segment.salt)
	rest := bufio.NewReaderSize(io.NewSectionReader(r.file, tail, r.segment.bytes-tail), 64<<10)
	for offset := tail; ; {
		window, err := rest.Peek(rest.Size())
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(window) < frameHeaderBytes {
			return nil
		}
		skip := len(window) - len(salt) + 1
		if i := bytes.Index(window, salt); i >= 0 {
			f, ok, err := r.frameAt(offset + int64(i))
			if err != nil {
				return err
			}
			if ok && f.synced > end {
				return fmt.Errorf("%w: bad frame at offset %d, with synced records after it", ErrDamaged, tail)
			}
			skip = i + 1
		}
		_, _ = rest.Discard(skip) // Within the window, so it cannot fail.
		offset += int64(skip)
	}
}
