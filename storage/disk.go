package storage

import (
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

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

// disk is the store's file system, made to outlast a lack of space or of file
// descriptors. Either would end the process if it met the log or Pebble's
// manifest, so their writes wait. Other files are the work of something that can
// fail and be tried again.
//
// A sync is never repeated: the second could succeed although the data is lost.
type disk struct {
	vfs.FS
	log *slog.Logger
	// The first goes when anything lacks space, the second for an essential write, the third only for a start.
	ballast, logBallast, startBallast *ballast

	started, patient atomic.Bool
	stalled          atomic.Int32 // How many writes are waiting for space.
	lastShortage     atomic.Int64 // In Unix nanoseconds.
}

func newDisk(dir directory, log *slog.Logger) *disk {
	return &disk{
		FS: dir.fs, log: log,
		ballast: newBallast(dir, "CHECKPOINT"), logBallast: newBallast(dir, "LOG"), startBallast: newBallast(dir, "START"),
	}
}

func (d *disk) Unwrap() vfs.FS { return d.FS }

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	inScratch := d.PathBase(d.PathDir(name)) == scratchFolder
	isTable := strings.HasSuffix(name, ".sst") || strings.HasSuffix(name, ".blob")
	if isTable && !inScratch {
		time.Sleep(min(compactionBackoff, compactionBackoff-d.sinceShortage()))
	}
	essential := !isTable && !inScratch && category != wal.Optional
	return d.openForWriting(essential, func() (vfs.File, error) { return d.FS.Create(name, category) })
}

func (d *disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return d.openForWriting(true, func() (vfs.File, error) { return d.FS.OpenReadWrite(name, category, options...) })
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	return d.openForWriting(true, func() (vfs.File, error) { return d.FS.OpenDir(name) })
}

func (d *disk) Rename(from, to string) error {
	return d.insist(true, func() error { return d.FS.Rename(from, to) })
}

func (d *disk) MkdirAll(name string, mode fs.FileMode) error {
	return d.insist(false, func() error { return d.FS.MkdirAll(name, mode) })
}

func (d *disk) openForWriting(essential bool, open func() (vfs.File, error)) (vfs.File, error) {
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

func (d *disk) sinceShortage() time.Duration { return time.Since(time.Unix(0, d.lastShortage.Load())) }

// insist repeats attempt after giving up ballast, and then, if it is essential, until it has what it lacks.
func (d *disk) insist(essential bool, attempt func() error) error {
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

func (d *disk) ballastFor(essential bool) []*ballast {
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
	disk      *disk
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

// noteFailedMaintenance also holds Pebble back, which would at once try again what met a damaged table.
func noteFailedMaintenance(log *slog.Logger, err error) {
	if errors.Is(err, ErrCorrupt) { // The damage has been logged.
		time.Sleep(compactionBackoff / 10) // Not longer, since checkpoints and INFO wait meanwhile.
	} else {
		log.Error("table maintenance failed", "error", err)
	}
}
