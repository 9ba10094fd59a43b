package wal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrClosed is returned to whoever waits for a record appended after Close.
var ErrClosed = errors.New("the log is closed")

const (
	// eagerBytes of waiting records are written without anyone asking.
	eagerBytes = 1 << 20
	// keptBufferBytes is the largest group buffer that is used again.
	keptBufferBytes = 8 << 20
	// idleSyncInterval bounds how long a record that nobody waits for stays unsynced.
	idleSyncInterval = time.Second
)

// Log appends records in memory and hands them to one writer goroutine, which
// writes and syncs all that have gathered as one group.
//
// Invariant: synced <= written <= end. After a failure none of the first two
// moves again, since a failed fsync says nothing about what is on disk.
type Log struct {
	files   *files
	readers sync.Map // The open ones, as keys.
	report  func(*Gap)

	end, written, synced atomic.Uint64
	syncs                atomic.Int64

	mu       sync.Mutex
	group    []byte        // Room for a frame header, then the records not yet taken.
	wantSync bool          // Someone needs the next group synced.
	next     chan struct{} // Closed when the next group is done.
	inFlight flight
	err      error

	// writing is held by whoever writes a group or changes the files: the writer goroutine, or a caller of Lead.
	writing sync.Mutex
	spare   []byte // The buffer for the group after the next.
	failure error  // Why the writer is to stop.

	restarts      atomic.Int64
	tasks         chan func() error // For the writer to run between two groups.
	wake          chan struct{}
	stop, stopped chan struct{}
}

// flight describes the group that the writer is working on, or did last.
type flight struct {
	end   Position
	syncs bool
	done  chan struct{}
}

// Open continues the log in dir at end, which Replay returned.
func Open(fs vfs.FS, dir string, end Position, segmentBytes int64) (*Log, error) {
	files, err := openFiles(fs, dir, end, segmentBytes)
	if err != nil {
		return nil, fmt.Errorf("begin a log segment: %w", err)
	}
	l := &Log{
		files:   files,
		group:   make([]byte, frameHeaderBytes),
		spare:   make([]byte, frameHeaderBytes),
		next:    make(chan struct{}),
		tasks:   make(chan func() error),
		wake:    make(chan struct{}, 1),
		stop:    make(chan struct{}),
		stopped: make(chan struct{}),
	}
	l.end.Store(uint64(end))
	l.written.Store(uint64(end))
	l.synced.Store(uint64(end))
	go l.run()
	return l, nil
}

// Append adds the record made of head and body, and returns the position after it.
func (l *Log) Append(head, body []byte) (Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return 0, l.err
	}
	before := len(l.group)
	l.group = binary.AppendUvarint(l.group, uint64(len(head)+len(body)))
	l.group = append(append(l.group, head...), body...)
	if len(l.group) >= eagerBytes {
		l.wakeWriter()
	}
	return Position(l.end.Add(uint64(len(l.group) - before))), nil
}

// End is the position after the last record appended.
func (l *Log) End() Position { return Position(l.end.Load()) }

// Written is how far the log survives the death of the process.
func (l *Log) Written() Position { return Position(l.written.Load()) }

// Synced is how far the log survives a power cut.
func (l *Log) Synced() Position { return Position(l.synced.Load()) }

// Syncs counts the fsyncs so far.
func (l *Log) Syncs() int64 { return l.syncs.Load() }

// Extent returns the oldest position that is still kept, and the size of the files.
func (l *Log) Extent() (first Position, bytes int64) { return l.files.extent() }

// Write waits until the operating system has the log up to p.
func (l *Log) Write(p Position) error { return l.await(p, &l.written, false) }

// Sync waits until the disk has the log up to p.
func (l *Log) Sync(p Position) error { return l.await(p, &l.synced, true) }

func (l *Log) await(p Position, reached *atomic.Uint64, sync bool) error {
	for Position(reached.Load()) < p {
		l.mu.Lock()
		if p = min(p, l.End()); Position(reached.Load()) >= p { // It may be from before a Restart.
			l.mu.Unlock()
			return nil
		}
		err, done := l.err, l.inFlight.done
		if l.inFlight.end < p || sync && !l.inFlight.syncs {
			done = l.next
			l.wantSync = l.wantSync || sync
			l.wakeWriter()
		}
		l.mu.Unlock()
		if err != nil && Position(reached.Load()) < p {
			return err
		}
		<-done
	}
	return nil
}

func (l *Log) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Trim drops the oldest segments until no more than keepBytes lie before p, or before a reader.
// Only one goroutine at a time may call it.
func (l *Log) Trim(p Position, keepBytes int64) error {
	return l.files.trim(l.oldestHeld(p), keepBytes)
}

// Stopped is closed once the log has failed or been closed. Err then says which.
func (l *Log) Stopped() <-chan struct{} { return l.stopped }

// Err returns why the log takes no more records, or nil.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Close syncs what was appended and releases the files.
func (l *Log) Close() error {
	err := l.Sync(l.End())
	close(l.stop)
	<-l.stopped
	if err == nil && errors.Is(l.Err(), ErrClosed) {
		err = l.files.witness.noteClosed()
	}
	return cmp.Or(err, l.files.close())
}

func (l *Log) run() {
	ticker := time.NewTicker(idleSyncInterval)
	defer ticker.Stop()
	var err error
	for err == nil {
		select {
		case <-l.wake:
			// Connections that can run now get their records into this group.
			runtime.Gosched()
			err = l.exclusively(func() error { return l.writeGroup(false) })
		case <-ticker.C:
			err = l.exclusively(l.syncEverything)
		case task := <-l.tasks:
			err = l.exclusively(task)
		case <-l.stop:
			err = l.exclusively(func() error { return ErrClosed })
		}
	}
	l.mu.Lock()
	l.err = err
	close(l.next)
	l.mu.Unlock()
	close(l.stopped)
}

// exclusively runs work unless the log has failed, and returns the first failure.
func (l *Log) exclusively(work func() error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.failure == nil {
		l.failure = work()
	}
	return l.failure
}

// Lead writes all that has been appended on the caller's goroutine, which spares it two switches of thread. It
// reports false if there is nothing to do, or another group is being written. Write or Sync tells the outcome.
func (l *Log) Lead(sync bool) bool {
	reached := l.Written()
	if sync {
		reached = l.Synced()
	}
	if reached == l.End() || !l.writing.TryLock() {
		return false
	}
	defer l.writing.Unlock()
	if l.failure == nil {
		l.failure = l.writeGroup(sync)
	}
	if l.failure != nil {
		l.wakeWriter()
	}
	return true
}

func (l *Log) syncEverything() error {
	if err := l.writeGroup(true); err != nil {
		return err
	}
	return l.files.witness.sync()
}

// writeGroup writes the waiting records as one frame. It needs l.writing.
func (l *Log) writeGroup(sync bool) error {
	l.mu.Lock()
	group, current := l.group, flight{end: l.End(), syncs: sync || l.wantSync, done: l.next}
	l.group, l.wantSync, l.next, l.inFlight = l.spare, false, make(chan struct{}), current
	select {
	case <-l.wake: // This group serves whoever sent it.
	default:
	}
	l.mu.Unlock()
	defer close(current.done)

	err := l.writeFrame(group, current.end)
	if err == nil && current.syncs {
		err = l.syncFile()
	}
	if err != nil {
		return fmt.Errorf("write the log: %w", err)
	}
	l.spare = group[:frameHeaderBytes]
	if int64(cap(group)) > min(keptBufferBytes, l.files.maxBytes/4) { // Segments follow the memory budget.
		l.spare = make([]byte, frameHeaderBytes)
	}
	return nil
}

func (l *Log) writeFrame(frame []byte, end Position) error {
	start := l.Written()
	if start == end {
		return nil
	}
	if l.files.full(len(frame)) {
		if err := l.syncFile(); err != nil {
			return err
		}
		if err := l.files.rotate(start); err != nil {
			return err
		}
	}
	sealFrame(frame, l.files.current.salt, start, l.Synced())
	if err := l.files.write(frame); err != nil {
		return err
	}
	l.written.Store(uint64(end))
	l.wakeReaders()
	return nil
}

func (l *Log) syncFile() error {
	written := l.Written()
	if l.Synced() == written {
		return nil
	}
	if err := l.files.file.SyncData(); err != nil {
		return err
	}
	if err := l.files.witness.note(written); err != nil {
		return err
	}
	l.syncs.Add(1)
	l.synced.Store(uint64(written))
	return nil
}
