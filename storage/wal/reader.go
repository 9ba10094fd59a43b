package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
)

// ErrTrimmed is returned for a position that the log no longer has, or cannot read.
var ErrTrimmed = errors.New("the log no longer reaches back that far")

// maxHeldBytes of log are kept for a reader that has fallen behind.
const maxHeldBytes = 16 << 30

// Reader follows the synced part of an open log. Until it is closed, the log
// keeps what it has yet to read.
type Reader struct {
	log      *Log
	position atomic.Uint64
	lost     atomic.Bool // The log has been restarted, or is damaged where it stands.
	written  chan struct{}
	unsynced bool // It reads on to what is only written.

	frames     frameReader // Its file is nil between segments.
	offset     int64       // Of the next frame.
	frameStart Position    // Of the next frame.
	unread     []byte      // What Read has left of the last frame.
}

// NewReader reads from a position. Next needs one at which a record begins.
func (l *Log) NewReader(from Position) (*Reader, error) {
	r := &Reader{log: l, written: make(chan struct{}, 1)}
	restarts := l.restarts.Load()
	r.position.Store(uint64(from))
	l.readers.Store(r, struct{}{})
	if first, _ := l.Extent(); from < first || restarts%2 != 0 || restarts != l.restarts.Load() {
		l.readers.Delete(r)
		return nil, ErrTrimmed
	}
	return r, nil
}

// FollowWrites lets the reader go as far as the operating system has the log. The
// channel receives when there may be more.
func (r *Reader) FollowWrites() <-chan struct{} {
	r.unsynced = true
	return r.written
}

func (r *Reader) limit() Position {
	if r.unsynced {
		return r.log.Written()
	}
	return r.log.Synced()
}

func (l *Log) wakeReaders() {
	for r := range l.readers.Range {
		select {
		case r.(*Reader).written <- struct{}{}:
		default:
		}
	}
}

// Position is that of the next byte.
func (r *Reader) Position() Position { return Position(r.position.Load()) - Position(len(r.unread)) }

// Read gives the log as bytes, so that a large record can be taken in parts. It
// returns io.EOF whenever it has read all that is synced.
func (r *Reader) Read(p []byte) (int, error) {
	records, err := r.Next()
	if records == nil {
		return 0, cmp.Or(err, io.EOF)
	}
	n := copy(p, records)
	r.unread = records[n:]
	return n, nil
}

// Next returns some whole records, each after its length, or none if it has
// read all that is synced. They are valid until the next call.
func (r *Reader) Next() ([]byte, error) {
	records, err := r.next()
	if r.lost.Load() {
		return nil, ErrTrimmed
	}
	if errors.Is(err, ErrDamaged) {
		r.lost.Store(true)
	}
	return records, err
}

func (r *Reader) next() ([]byte, error) {
	if rest := r.unread; len(rest) > 0 {
		r.unread = nil
		return rest, nil
	}
	for position := r.Position(); position < r.limit(); {
		if err := r.enterSegment(position); err != nil {
			return nil, err
		}
		f, err := r.nextFrame(position)
		if err != nil {
			return nil, err
		}
		if f.end() > position {
			r.position.Store(uint64(f.end()))
			return f.payload[position-f.start:], nil
		}
	}
	if cap(r.frames.buffer) > keptBufferBytes {
		r.frames.buffer = nil
	}
	return nil, nil
}

// nextFrame passes over damage that lies wholly before position.
func (r *Reader) nextFrame(position Position) (frame, error) {
	f, ok, err := r.frames.frameAt(r.offset)
	if err != nil {
		return f, err
	}
	if !ok || f.start != r.frameStart {
		damage := r.log.blame(r.frames.segment, r.frameStart, fmt.Sprintf("bad frame at offset %d", r.offset))
		if r.frameStart == position {
			return f, damage
		}
		if f, ok, err = r.frames.after(r.offset, r.frameStart); !ok || f.start > position {
			return f, cmp.Or(err, damage)
		}
	}
	r.offset, r.frameStart = f.endOffset(), f.end()
	return f, nil
}

// enterSegment opens the segment that holds position, unless it is open. That has a frame by now, so its size is final.
func (r *Reader) enterSegment(position Position) error {
	s, ok := r.log.files.holding(position)
	if !ok {
		return ErrTrimmed
	}
	if r.frames.file != nil && r.frames.segment.salt == s.salt {
		return nil
	}
	return r.open(s)
}

func (r *Reader) open(s segment) error {
	r.closeFile()
	file, err := r.log.files.fs.Open(r.log.files.path(s.name()))
	if errors.Is(err, fs.ErrNotExist) {
		return r.log.blame(s, s.start, "it is missing")
	} else if err != nil {
		return err
	}
	info, err := file.Stat() // A first frame may be larger than the file was made.
	if err != nil {
		return cmp.Or(err, file.Close())
	}
	s.bytes = info.Size()
	r.frames.file, r.frames.segment, r.offset, r.frameStart = file, s, 0, s.start
	return nil
}

func (r *Reader) closeFile() {
	if r.frames.file != nil {
		_ = r.frames.file.Close() // It was only read.
		r.frames.file = nil
	}
}

// Close lets the log be trimmed again.
func (r *Reader) Close() {
	r.closeFile()
	r.log.readers.Delete(r)
}

// oldestHeld returns p, or the position of a reader that is behind it.
func (l *Log) oldestHeld(p Position) Position {
	oldest := p
	for r := range l.readers.Range {
		if at := Position(r.(*Reader).position.Load()); at+maxHeldBytes > p && !r.(*Reader).lost.Load() {
			oldest = min(oldest, at)
		}
	}
	return oldest
}

func (f *files) holding(position Position) (s segment, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, candidate := range f.segments {
		if candidate.start <= position {
			s, ok = candidate, true
		}
	}
	return s, ok
}
