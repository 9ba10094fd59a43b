package wal

import (
	"cmp"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	spareName   = "spare"
	retiredName = "retired"
	// firstSegmentBytes keeps a quiet server small: sizes double from here.
	firstSegmentBytes = 256 << 10
	pageBytes         = 4 << 10
	// largeFrameBytes is the mean size of frames from which writing zeros first costs more than it saves.
	largeFrameBytes = 32 << 10
)

// Optional marks the writing of a file that the log can do without, which need not wait for space.
const Optional vfs.DiskWriteCategory = "optional"

// files owns the segment files. It keeps a spare one ready, with its blocks
// already written, because a small sync that must also record new blocks costs
// twice as much.
type files struct {
	fs       vfs.FS
	dir      string
	maxBytes int64

	// These belong to the log's writer.
	file    vfs.File
	current segment
	offset  int64
	frames  int64 // In the current segment.
	witness witness
	spare   chan spareFile // Receives the one spare that is being made.

	// What can be written without new blocks, in the current segment and in the spare.
	unused, spareBytes atomic.Int64

	// trimming is held while a segment is gone from the disk but still listed.
	trimming sync.Mutex

	mu       sync.Mutex
	segments []segment // Oldest first; the last is current.
	retired  bool      // A full-sized segment is no longer needed, and waits to be reused.
}

type spareFile struct {
	bytes int64
	err   error
}

// openFiles begins a new segment at end, which leaves any torn tail behind.
func openFiles(fs vfs.FS, dir string, end Position, maxBytes int64) (*files, error) {
	segments, err := listSegments(fs, dir)
	if err != nil {
		return nil, err
	}
	used := len(segments)
	for used > 0 && segments[used-1].start == end {
		used--
	}
	f := &files{fs: fs, dir: dir, maxBytes: maxBytes, segments: segments[:used:used], spare: make(chan spareFile, 1)}
	f.makeSpare(f.smallestBytes(), false)
	err = f.rotate(end)
	// Empty segments go only now, so that no crash leaves a log without any.
	for _, empty := range segments[used:] {
		if err == nil {
			err = cmp.Or(fs.Remove(f.path(empty.name())), SyncDir(fs, dir))
		}
	}
	if err != nil {
		return nil, cmp.Or(err, f.close())
	}
	return f, nil
}

func (f *files) path(name string) string { return f.fs.PathJoin(f.dir, name) }

func (f *files) smallestBytes() int64 { return min(firstSegmentBytes, f.maxBytes) }

// Room is about how much can be appended though the disk is full.
func (l *Log) Room() int64 {
	written := l.Written()
	return max(l.files.unused.Load(), l.files.spareBytes.Load()) - int64(l.End()-written)
}

// full reports whether a frame of this size belongs in the next segment.
func (f *files) full(frameBytes int) bool {
	return f.offset > 0 && f.offset+int64(frameBytes) > f.current.bytes
}

func (f *files) write(frame []byte) error {
	start, end := f.offset, f.offset+int64(len(frame))
	// The system would first read a page that is neither cached nor written whole.
	if padding := -end & (pageBytes - 1); end+padding-pageBytes >= start && end+padding <= f.current.bytes {
		frame = append(frame, zeros[:padding]...)
	}
	_, err := f.file.WriteAt(frame, start)
	f.offset, f.frames = end, f.frames+1
	f.unused.Store(f.current.bytes - f.offset)
	return err
}

// rotate turns the spare into the current segment. The one before must be synced.
func (f *files) rotate(start Position) error {
	spare := <-f.spare
	if spare.err == nil {
		spare.err = f.checkSpare(spare.bytes)
	}
	if spare.err != nil { // That may be long ago, when the disk was full.
		spare = spareFile{f.smallestBytes(), f.writeZeros(f.smallestBytes(), vfs.WriteCategoryUnspecified, false)}
	}
	next := newSegment(start, spare.bytes)
	file, err := f.adoptSpare(spare, next)
	if err != nil {
		f.spare <- spare
		return err
	}
	finished, hadLargeFrames := f.file, f.offset > f.frames*largeFrameBytes
	f.mu.Lock()
	if finished != nil { // One large frame may have grown the file.
		f.segments[len(f.segments)-1].bytes = max(f.current.bytes, f.offset)
	}
	f.segments = append(f.segments, next)
	f.mu.Unlock()
	f.file, f.current, f.offset, f.frames = file, next, 0, 0
	f.unused.Store(next.bytes)
	f.spareBytes.Store(0)
	go func() {
		if finished != nil {
			Uncache(finished)
			_ = finished.Close() // It was synced.
		}
		f.makeSpare(min(2*spare.bytes, f.maxBytes), hadLargeFrames)
	}()
	return nil
}

// checkSpare keeps a file that was removed or cut from becoming a segment.
func (f *files) checkSpare(bytes int64) error {
	info, err := f.fs.Stat(f.path(spareName))
	if err == nil && info.Size() < bytes {
		return ErrDamaged
	}
	return err
}

func (f *files) adoptSpare(spare spareFile, s segment) (vfs.File, error) {
	if spare.err != nil {
		return nil, spare.err
	}
	if err := f.fs.Rename(f.path(spareName), f.path(s.name())); err != nil {
		return nil, err
	}
	if err := SyncDir(f.fs, f.dir); err != nil {
		return nil, err
	}
	if err := f.witness.begin(f.fs, f.dir, s); err != nil {
		return nil, err
	}
	return f.fs.OpenReadWrite(f.path(s.name()), vfs.WriteCategoryUnspecified)
}

func (f *files) makeSpare(bytes int64, onlyReserve bool) {
	spare, reused := f.reuseRetired()
	if !reused {
		if usage, err := f.fs.GetDiskUsage(f.dir); err == nil { // A small volume gets small segments.
			bytes = max(f.smallestBytes(), int64(min(uint64(bytes), usage.AvailBytes/32)))
		}
		spare = spareFile{bytes, f.writeZeros(bytes, Optional, onlyReserve)}
	}
	if spare.err == nil {
		f.spareBytes.Store(spare.bytes)
	} else {
		_ = f.fs.Remove(f.path(spareName)) // A part of one only takes space.
	}
	f.spare <- spare
}

func (f *files) reuseRetired() (spare spareFile, reused bool) {
	f.mu.Lock()
	reused = f.retired
	f.mu.Unlock()
	if !reused {
		return spare, false
	}
	spare = spareFile{f.maxBytes, f.fs.Rename(f.path(retiredName), f.path(spareName))}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retired = false
	return spare, true
}

var zeros [256 << 10]byte

// writeZeros makes the spare. With onlyReserve, most of its blocks are set aside and not written.
func (f *files) writeZeros(bytes int64, category vfs.DiskWriteCategory, onlyReserve bool) error {
	file, err := f.fs.Create(f.path(spareName), category)
	if err != nil {
		return err
	}
	left := bytes
	if onlyReserve && file.Preallocate(0, bytes) == nil {
		left = min(left, pageBytes) // This gives the file its size.
	}
	for ; left > 0 && err == nil; left -= int64(len(zeros)) {
		_, err = file.WriteAt(zeros[:min(left, int64(len(zeros)))], bytes-left)
	}
	err = cmp.Or(err, file.Sync())
	Uncache(file)
	return cmp.Or(err, file.Close())
}

// trim gives up the oldest segments until those that end at or before position
// take no more than keepBytes.
func (f *files) trim(position Position, keepBytes int64) error {
	for f.hasSurplus(position, keepBytes) {
		if err := f.giveUpOldest(f.retire); err != nil {
			return err
		}
	}
	return nil
}

func (f *files) giveUpOldest(dispose func(segment) error) error {
	f.trimming.Lock()
	defer f.trimming.Unlock()
	if err := dispose(f.list()[0]); err != nil {
		return err
	}
	f.mu.Lock()
	f.segments = f.segments[1:]
	f.mu.Unlock()
	// The sync keeps removals in order, so that a crash leaves no gap.
	return SyncDir(f.fs, f.dir)
}

func (f *files) hasSurplus(position Position, keepBytes int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	var behind int64
	for i := 1; i < len(f.segments) && f.segments[i].start <= position; i++ {
		behind += f.segments[i-1].bytes
	}
	return behind > keepBytes
}

func (f *files) retire(s segment) error {
	f.mu.Lock()
	reuse := !f.retired && s.bytes == f.maxBytes
	f.mu.Unlock()
	if usage, err := f.fs.GetDiskUsage(f.dir); !reuse || err == nil && usage.AvailBytes < 2*uint64(s.bytes) {
		return f.remove(s)
	}
	if err := f.fs.Rename(f.path(s.name()), f.path(retiredName)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retired = true
	return nil
}

func (f *files) extent() (first Position, bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.segments {
		bytes += s.bytes
	}
	return f.segments[0].start, bytes
}

func (f *files) close() error {
	<-f.spare
	err := cmp.Or(f.fs.RemoveAll(f.path(spareName)), f.fs.RemoveAll(f.path(retiredName)), f.witness.release())
	if f.file != nil {
		err = cmp.Or(f.file.Close(), err)
	}
	return err
}
