package echo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"cairn/safefile"
	"cairn/storage/wal"
)

const (
	// tailBytes of the newest commands are in memory.
	tailBytes = 256 << 10
	// segmentBytes fill a file. Space comes back a file at a time.
	segmentBytes = 16 << 20
	noDB         = -1
)

// ErrTooFarBehind ends a reader whose next bytes the backlog has given up.
var ErrTooFarBehind = errors.New("the commands that it needs are no longer kept")

// Backlog is the stream of commands that replicas are sent. A place in it is an offset, in bytes.
// It lies in files without names, and so ends with the process. It is safe for concurrent use.
type Backlog struct {
	dir string

	mu       sync.Mutex
	segments []*segment
	tail     []byte // What follows the segments.
	start    int64
	end      int64
	covering wal.Position // The end of the log that the commands so far depend on.
	db       int          // The one that is selected at the end.
	written  int64        // Where the last transaction ends.
	// fitFrom is where the last transaction ends that an audience cannot run.
	fitFrom [audiences]int64
	readers map[*Reader]struct{}
	changed chan struct{} // Closed at the next change, or nil.
	err     error         // Why it has ended.
}

type segment struct {
	file       *os.File
	start, end int64
}

// NewBacklog returns one that begins at an offset, and has its files in dir.
func NewBacklog(dir string, offset int64) *Backlog {
	return &Backlog{dir: dir, start: offset, end: offset, written: offset, db: noDB, readers: map[*Reader]struct{}{}}
}

// Append adds the commands of a transaction, whose record ends at a position in the log.
// A failure ends the backlog, since its stream would have a gap.
func (b *Backlog) Append(w *Writer, position wal.Position) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fail(w.err); b.err != nil {
		return
	}
	if w.state.commands > 1 {
		b.take(appendWords(b.tail, "MULTI"))
	}
	if b.db != w.state.firstDB {
		b.take(appendSelect(b.tail, w.state.firstDB))
	}
	if w.fileBytes > 0 {
		b.fail(b.takeFile(w))
	}
	b.take(append(b.tail, w.buffer...))
	if w.state.commands > 1 {
		b.take(appendWords(b.tail, "EXEC"))
	}
	b.db, b.covering, b.written = w.state.lastDB, position, b.end
	for audience, unfit := range w.state.unfit {
		if unfit {
			b.fitFrom[audience] = b.end
		}
	}
	b.announce()
}

// Say adds a command that concerns only the links, such as PING.
func (b *Backlog) Say(words ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.take(appendWords(b.tail, words...))
	b.announce()
}

// take adopts the tail after an append.
func (b *Backlog) take(tail []byte) {
	b.end, b.tail = b.end+int64(len(tail)-len(b.tail)), tail
	if len(tail) >= tailBytes {
		b.fail(b.flush())
	}
}

func (b *Backlog) flush() error {
	tail := b.tail
	b.tail = tail[:0]
	if b.err != nil {
		return b.err
	}
	if n := len(b.segments); n == 0 || b.segments[n-1].end-b.segments[n-1].start >= segmentBytes {
		file, err := safefile.Nameless(b.dir)
		if err != nil {
			return err
		}
		b.segments = append(b.segments, &segment{file, b.end - int64(len(tail)), b.end - int64(len(tail))})
	}
	last := b.segments[len(b.segments)-1]
	_, err := last.file.WriteAt(tail, last.end-last.start)
	last.end = b.end
	return err
}

// takeFile adds the part of a transaction that lies in its file. A long file becomes a segment, since all commits wait meanwhile.
func (b *Backlog) takeFile(w *Writer) error {
	if err := b.flush(); err != nil {
		return err
	}
	last := b.segments[len(b.segments)-1]
	b.end += w.fileBytes
	if w.fileBytes >= segmentBytes {
		b.segments, w.file = append(b.segments, &segment{w.file, last.end, b.end}), nil
		return nil
	}
	_, err := io.Copy(io.NewOffsetWriter(last.file, last.end-last.start), io.NewSectionReader(w.file, 0, w.fileBytes))
	last.end = b.end
	return err
}

func (b *Backlog) announce() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// Extent returns the offsets between which commands are kept.
func (b *Backlog) Extent() (start, end int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.start, b.end
}

// Written returns the offset at which the last transaction ends.
func (b *Backlog) Written() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.written
}

// Trim gives up old commands. It keeps at least keepBytes, and up to maxBytes if a reader has yet to take them.
func (b *Backlog) Trim(keepBytes, maxBytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	needed := b.end - keepBytes
	for r := range b.readers {
		needed = min(needed, max(r.offset, b.end-maxBytes))
	}
	old := 0
	for ; old < len(b.segments) && b.segments[old].end <= needed; old++ {
		b.start = b.segments[old].end
	}
	b.drop(old)
}

// drop closes the first segments in the background, since freeing gigabytes would hold up all commits.
func (b *Backlog) drop(count int) {
	if count == 0 {
		return
	}
	go func(dropped []*segment) {
		for _, s := range dropped {
			_ = s.file.Close() // Nothing in it is wanted.
		}
	}(b.segments[:count])
	b.segments = b.segments[count:]
}

// Close ends the backlog. Its readers fail with cause.
func (b *Backlog) Close(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endWith(cause)
}

func (b *Backlog) fail(err error) {
	if err != nil {
		b.endWith(fmt.Errorf("keep commands for replicas: %w", err))
	}
}

func (b *Backlog) endWith(cause error) {
	if b.err != nil {
		return
	}
	b.err = cause
	b.drop(len(b.segments))
	b.announce()
}

// Err is why the backlog has ended, or nil.
func (b *Backlog) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}
