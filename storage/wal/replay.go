package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrDamaged is wrapped by errors about a log that lost records which had been
// synced. A torn tail, which no client was told of, is not damage.
var ErrDamaged = errors.New("the log is damaged")

// Unknown is the end of a gap after which the log may have gone on for any length.
const Unknown Position = math.MaxUint64

// Gap is a stretch of the log that cannot be read. It is an ErrDamaged.
type Gap struct {
	Path     string // The file to blame, or the folder.
	From, To Position
	Reason   string
}

func (g *Gap) Error() string { return g.Path + ": " + g.Cause().Error() }

func (g *Gap) Unwrap() error { return ErrDamaged }

// Cause is the error without the path.
func (g *Gap) Cause() error {
	if g.To == Unknown {
		return fmt.Errorf("%w from position %d on: %s", ErrDamaged, g.From, g.Reason)
	}
	return fmt.Errorf("%w from position %d to %d: %s", ErrDamaged, g.From, g.To, g.Reason)
}

// Replay calls apply with every record from position from on, and the position after
// that record. It returns where the log ends. The record is valid only during the call.
// The log must once have been synced as far as from.
//
// It calls skip for each gap, also for one before from in the same segment, and goes on
// after it unless that fails.
func Replay(fs vfs.FS, dir string, from Position, apply func(record []byte, end Position) error, skip func(*Gap) error) (Position, error) {
	segments, err := listSegments(fs, dir)
	if err != nil {
		return 0, err
	}
	r := replay{fs: fs, from: from, apply: apply, skip: skip, path: dir, position: from}
	if r.witness, r.hasWitness, err = readWitness(fs, dir); err != nil {
		return 0, err
	}
	for len(segments) > 1 && segments[1].start <= from {
		segments = segments[1:]
	}
	if len(segments) > 0 {
		r.position = min(from, segments[0].start)
	}
	for i, s := range segments {
		limit := Unknown
		if i+1 < len(segments) {
			limit = segments[i+1].start
		}
		if err := r.skipTo(s.start, "the next segment is "+s.name()+", so one is missing or has lost its end"); err != nil {
			return 0, err
		}
		r.path, r.last = fs.PathJoin(dir, s.name()), s
		if err := r.readSegment(s, limit); err != nil {
			return 0, err
		}
	}
	err = r.checkEnd(dir)
	return r.position, err
}

// Verify reads every retained segment, also those before the last checkpoint.
func Verify(fs vfs.FS, dir string) error {
	segments, err := listSegments(fs, dir)
	if err != nil || len(segments) == 0 {
		return err
	}
	_, err = Replay(fs, dir, segments[0].start, func([]byte, Position) error { return nil }, func(g *Gap) error { return g })
	return err
}

type replay struct {
	fs         vfs.FS
	from       Position
	apply      func([]byte, Position) error
	skip       func(*Gap) error
	witness    testimony
	hasWitness bool

	position Position
	// These describe the segment that was read last, and why its frames ended.
	path                string
	last                segment
	pastEnd, unreadable bool
}

func (r *replay) skipTo(p Position, reason string) error {
	if p <= r.position {
		return nil
	}
	gap := &Gap{r.path, r.position, p, reason}
	r.position = p
	return r.skip(gap)
}

// readSegment stops at limit, where the next segment begins, or at a torn tail.
func (r *replay) readSegment(s segment, limit Position) error {
	file, err := r.fs.OpenReadWrite(r.path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := Settle(file); err != nil {
		return fmt.Errorf("%s: %w", r.path, err)
	}
	frames := frameReader{file: file, segment: s}
	for offset := int64(0); r.position < limit; {
		f, ok, err := frames.frameAt(offset)
		if err == nil && (!ok || f.start != r.position) {
			r.pastEnd, r.unreadable = frames.pastEnd, frames.unreadable
			f, ok, err = r.crossHole(&frames, offset, limit)
		}
		if err != nil || !ok {
			return err
		}
		if err := r.applyFrame(f); err != nil {
			return err
		}
		offset = f.endOffset()
	}
	if r.position > limit {
		return &Gap{r.path, limit, r.position, "it runs into the next segment"}
	}
	return nil
}

// crossHole returns the frame to go on with after a bad one. After a torn tail there is none:
// the disk may have kept later frames, but nothing says that the bad one had been synced.
func (r *replay) crossHole(frames *frameReader, offset int64, limit Position) (f frame, ok bool, err error) {
	if limit == Unknown && r.position >= max(r.from, r.witness.synced) {
		if _, ok, err = frames.search(offset, func(f frame) bool { return f.synced > r.position }); !ok {
			return f, false, err
		}
	}
	if f, ok, err = frames.after(offset, r.position); !ok || f.start >= limit {
		return f, false, err
	}
	return f, true, r.skipTo(f.start, fmt.Sprintf("bad frame at offset %d, with synced records after it", offset))
}

func (r *replay) applyFrame(f frame) error {
	for rest := f.payload; len(rest) > 0; {
		length, n := binary.Uvarint(rest)
		if n <= 0 || length > uint64(len(rest)-n) {
			return r.skipTo(f.end(), fmt.Sprintf("bad record length in the frame at offset %d", f.offset))
		}
		size := n + int(length)
		if r.position += Position(size); r.position > r.from {
			if err := r.apply(rest[n:size], r.position); err != nil {
				return fmt.Errorf("%s: %w", r.path, err)
			}
		}
		rest = rest[size:]
	}
	return nil
}

// checkEnd compares where the frames end with what else is known of the log.
func (r *replay) checkEnd(dir string) error {
	w, reason, isOpenEnded := r.witness, "its last frames are bad or cut off, though they had been synced", false
	hasSegment := r.last != segment{}
	switch {
	case r.hasWitness && (!hasSegment || r.last.start < w.newest.start):
		r.path, reason, isOpenEnded = r.fs.PathJoin(dir, w.newest.name()), "this segment is missing", !w.closed
	case !hasSegment:
		reason, isOpenEnded = "it holds no segment, though there is a checkpoint", r.from > 0
	case !r.hasWitness || r.last.salt != w.newest.salt:
		isOpenEnded = r.unreadable || r.position < r.from
	case r.pastEnd && r.last.bytes < w.newest.bytes:
		reason, isOpenEnded = fmt.Sprintf("it is cut short, from %d bytes to %d", w.newest.bytes, r.last.bytes), !w.closed
	case r.unreadable:
		reason, isOpenEnded = "the disk cannot read it", !w.closed
	}
	if err := r.skipTo(max(r.from, w.synced), reason); err != nil || !isOpenEnded {
		return err
	}
	return r.skip(&Gap{r.path, r.position, Unknown, reason})
}

// Settle makes reads of a file give what the disk has. After kill -9 the page cache may
// hold writes that are not synced yet. After a failed sync it keeps ones that never will
// be, and no later sync tells of them. Nothing may be built on either.
func Settle(file vfs.File) error {
	if err := file.SyncData(); err != nil {
		return err
	}
	Uncache(file)
	return nil
}
