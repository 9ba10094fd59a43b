// Package disk is the file system as a store needs it: one that outlasts a lack of space, with small
// files that outlast a torn write, scratch files, and views for a folder that must not be changed.
package disk

import (
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/datadir"
	"cairn/storage/wal"
)

const (
	shortageRetryInterval = 20 * time.Millisecond
	// compactionBackoff keeps Pebble from retrying a compaction that has no room without a pause.
	compactionBackoff = time.Second
)

// IsDiskFull reports whether err came of a lack of space.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func lacksDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// Disk is the store's file system, made to outlast a lack of space or of file
// descriptors. Either would end the process if it met the log or Pebble's
// manifest, so their writes wait. Other files are the work of something that can
// fail and be tried again.
//
// A sync is never repeated: the second could succeed although the data is lost.
type Disk struct {
	vfs.FS
	root string
	log  *slog.Logger
	// The first goes when anything lacks space, the second for an essential write, the third only for a start.
	ballast, logBallast, startBallast *ballast

	started, patient atomic.Bool
	stalled          atomic.Int32 // How many writes are waiting for space.
	lastShortage     atomic.Int64 // In Unix nanoseconds.
	scratchFiles     atomic.Int64
}

// New wraps the file system of a store's folder. No write waits for space before Start.
func New(dir datadir.Dir, log *slog.Logger) *Disk {
	return &Disk{
		FS: dir.FS, root: dir.Root, log: log,
		ballast: newBallast(dir, "CHECKPOINT"), logBallast: newBallast(dir, "LOG"), startBallast: newBallast(dir, "START"),
	}
}

// Unwrap returns the file system underneath, for Pebble.
func (d *Disk) Unwrap() vfs.FS { return d.FS }

// Create makes a file. Unless it is a table, a scratch file or wal.Optional, its writes are essential and wait for space.
func (d *Disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	inScratch := d.PathBase(d.PathDir(name)) == datadir.ScratchFolder
	isTable := strings.HasSuffix(name, ".sst") || strings.HasSuffix(name, ".blob")
	if isTable && !inScratch {
		time.Sleep(min(compactionBackoff, compactionBackoff-d.SinceShortage()))
	}
	essential := !isTable && !inScratch && category != wal.Optional
	return d.openForWriting(essential, func() (vfs.File, error) { return d.FS.Create(name, category) })
}

// OpenReadWrite opens a file whose writes are essential.
func (d *Disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return d.openForWriting(true, func() (vfs.File, error) { return d.FS.OpenReadWrite(name, category, options...) })
}

// OpenDir opens a folder to sync it, and waits for a descriptor if need be.
func (d *Disk) OpenDir(name string) (vfs.File, error) {
	return d.openForWriting(true, func() (vfs.File, error) { return d.FS.OpenDir(name) })
}

// Rename renames a file, and waits for space if need be.
func (d *Disk) Rename(from, to string) error {
	return d.insist(true, func() error { return d.FS.Rename(from, to) })
}

// MkdirAll makes folders, and gives up ballast if need be.
func (d *Disk) MkdirAll(name string, mode fs.FileMode) error {
	return d.insist(false, func() error { return d.FS.MkdirAll(name, mode) })
}

func (d *Disk) openForWriting(essential bool, open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	err := d.insist(essential, func() (err error) {
		file, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return &diskFile{file, d, essential}, nil
}

// SinceShortage is how long ago a write last found the disk full.
func (d *Disk) SinceShortage() time.Duration { return time.Since(time.Unix(0, d.lastShortage.Load())) }

// insist repeats attempt after giving up ballast, and then, if it is essential, until it has what it lacks.
func (d *Disk) insist(essential bool, attempt func() error) error {
	err := attempt()
	if err == nil {
		return nil
	}
	if IsDiskFull(err) {
		d.lastShortage.Store(time.Now().UnixNano())
	}
	for _, b := range d.ballastFor(essential) {
		if !IsDiskFull(err) {
			break
		}
		if b.release() {
			d.log.Warn("the disk is full, so a ballast file was given up", "file", b.path, "error", err)
		}
		err = attempt() // Another goroutine may just have released it.
	}
	mustWait := func() bool { return essential && d.patient.Load() && (IsDiskFull(err) || lacksDescriptors(err)) }
	if !mustWait() {
		return err
	}
	d.log.Error("storage waits until it can write", "error", err)
	if IsDiskFull(err) {
		d.stalled.Add(1)
		defer d.stalled.Add(-1)
	}
	for mustWait() {
		time.Sleep(shortageRetryInterval)
		err = attempt()
	}
	return err
}

func (d *Disk) ballastFor(essential bool) []*ballast {
	switch {
	case !essential:
		return []*ballast{d.ballast}
	case d.started.Load():
		return []*ballast{d.ballast, d.logBallast}
	}
	return []*ballast{d.ballast, d.logBallast, d.startBallast}
}

type diskFile struct {
	vfs.File
	disk      *Disk
	essential bool
}

func (f *diskFile) Write(b []byte) (done int, err error) {
	err = f.disk.insist(f.essential, func() error {
		n, err := f.File.Write(b[done:])
		done += n
		return err
	})
	return done, err
}

func (f *diskFile) WriteAt(b []byte, offset int64) (done int, err error) {
	err = f.disk.insist(f.essential, func() error {
		n, err := f.File.WriteAt(b[done:], offset+int64(done))
		done += n
		return err
	})
	return done, err
}

// Start ends a store's start, and reports whether this is the first call. From here on, essential writes wait for space.
func (d *Disk) Start() (first bool) {
	first = !d.started.Swap(true)
	if first {
		d.patient.Store(true)
	}
	return first
}

// StopWaiting makes the writes fail that would wait for space.
func (d *Disk) StopWaiting() { d.patient.Store(false) }

// IsStalled reports whether a write is waiting for space.
func (d *Disk) IsStalled() bool { return d.stalled.Load() > 0 }

// FreeBytes asks the file system now. It counts the checkpoints' ballast as free.
func (d *Disk) FreeBytes() (bytes int64, known bool) {
	usage, err := d.GetDiskUsage(d.root)
	return int64(min(usage.AvailBytes, math.MaxInt64/4)) + d.ballast.bytes.Load(), err == nil && usage.TotalBytes > 0
}

// HoldEssentialBallast keeps a little space for the log and for a start, if so many free bytes can spare it.
func (d *Disk) HoldEssentialBallast(freeBytes int64) {
	if freeBytes > 4*smallBallastBytes {
		d.logBallast.hold(smallBallastBytes)
		d.startBallast.hold(smallBallastBytes)
	}
}

// HoldCheckpointBallast keeps the space for a checkpoint of so many bytes.
func (d *Disk) HoldCheckpointBallast(bytes int64) { d.ballast.hold(smallBallastBytes + bytes) }
