package echo

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"cairn/storage/wal"
)

// Audience is who gets the commands.
type Audience uint8

const (
	// Tool only looks at them, so it takes any.
	Tool Audience = iota
	Redis
	Valkey
	audiences
)

// ErrUnfit ends a reader before it gets a command that its audience cannot run.
var ErrUnfit = errors.New("a write has used a command that it cannot run")

// Reader takes the commands of a backlog in order. One goroutine at a time may use it, and it must be closed.
type Reader struct {
	backlog  *Backlog
	audience Audience
	offset   int64 // Changed only with the backlog's lock held.
}

// ReadFromEnd returns a reader of the commands that are yet to come. They begin with a SELECT.
func (b *Backlog) ReadFromEnd(audience Audience) *Reader {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &Reader{b, audience, b.end}
	b.db, b.readers[r] = noDB, struct{}{}
	return r
}

// ReadFrom returns a reader that goes on where another has stopped.
func (b *Backlog) ReadFrom(offset int64, audience Audience) (*Reader, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &Reader{b, audience, offset}
	if offset > b.end {
		return nil, errors.New("it is ahead of this server")
	} else if err := r.check(); err != nil {
		return nil, err
	}
	b.readers[r] = struct{}{}
	return r, nil
}

// check needs the backlog's lock.
func (r *Reader) check() error {
	switch b := r.backlog; {
	case b.err != nil:
		return b.err
	case r.offset < b.start:
		return ErrTooFarBehind
	case r.offset < b.fitFrom[r.audience]:
		return ErrUnfit
	}
	return nil
}

// Offset is that of the next byte.
func (r *Reader) Offset() int64 { return r.offset }

// Await waits for commands. It returns the offset at which they end, and the position up
// to which the log must be durable before any of them is sent.
func (r *Reader) Await(ctx context.Context) (end int64, covering wal.Position, err error) {
	b := r.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	for r.offset == b.end && b.err == nil && ctx.Err() == nil {
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
	return b.end, b.covering, cmp.Or(context.Cause(ctx), r.check())
}

// Read takes some of the bytes that Await has told of. The buffer must not be longer than those.
func (r *Reader) Read(buffer []byte) (n int, err error) {
	b := r.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := r.check(); err != nil {
		return 0, err
	}
	if inTail := r.offset - (b.end - int64(len(b.tail))); inTail >= 0 {
		n = copy(buffer, b.tail[inTail:])
	} else {
		s := *b.segments[slices.IndexFunc(b.segments, func(s *segment) bool { return s.end > r.offset })]
		b.mu.Unlock() // Commits must not wait for the disk.
		n, err = s.file.ReadAt(buffer[:min(int64(len(buffer)), s.end-r.offset)], r.offset-s.start)
		b.mu.Lock()
	}
	if err != nil {
		return 0, cmp.Or(r.check(), err)
	}
	r.offset += int64(n)
	return n, nil
}

// Close lets the backlog give up what the reader has not taken.
func (r *Reader) Close() {
	r.backlog.mu.Lock()
	defer r.backlog.mu.Unlock()
	delete(r.backlog.readers, r)
}
