package tables

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"

	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/salvage"
	"cairn/storage/wal"
)

// isDamage tells the failures to read a table that the file is to blame for.
func isDamage(err error) bool {
	return pebble.IsCorruptionError(err) || errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EIO)
}

// blame makes a failure to read the table at path a DamageError, if it is one.
func blame(path string, err error) error {
	if err != nil && isDamage(err) {
		return &fault.DamageError{Path: path, Err: err}
	}
	return err
}

// CheckFile reads a whole table file, and returns a DamageError if it is not sound.
func CheckFile(ctx context.Context, files vfs.FS, path string) error {
	return CheckFilePaced(files, path, false, func(int) error { return ctx.Err() })
}

// Uncache drops a file from the page cache, so that the next read shows what the disk has.
func Uncache(files vfs.FS, path string) {
	if file, err := files.Open(path); err == nil { // What reads it next meets the error too.
		wal.Uncache(file)
		_ = file.Close() // It was only read.
	}
}

// CheckFilePaced calls pace after each read. With fromDisk it passes the page cache by,
// which would hide what the disk has, and is better spent on what clients read.
func CheckFilePaced(files vfs.FS, path string, fromDisk bool, pace func(bytes int) error) error {
	file, err := files.Open(path)
	if err != nil {
		return blame(path, err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	if fromDisk {
		disk.BypassPageCache(file)
	}
	return blame(path, salvage.Check(files, path, &pacedReader{file: file, pace: pace}))
}

// pacedReader tells pace of each read.
type pacedReader struct {
	file io.Reader
	pace func(bytes int) error
}

func (r *pacedReader) Read(buffer []byte) (int, error) {
	n, err := r.file.Read(buffer)
	if err == nil {
		err = r.pace(n)
	}
	return n, err
}

// BlameCopy finds the file that keeps a copy by LinkTo from being made, or from opening: a
// table that is missing or cut short, or else the manifest. No Ingest may run meanwhile.
func (t *Tables) BlameCopy(cause error) error {
	if _, ofSystem := errors.AsType[syscall.Errno](cause); ofSystem && !isDamage(cause) {
		return cause
	}
	pin, err := t.db.NewIter(nil) // It keeps compactions from deleting what is listed.
	if err != nil {
		return err
	}
	defer pin.Close() //nolint:errcheck // It read nothing.
	names, err := t.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		path := t.dir.TablePath(name)
		if err := blame(path, salvage.CheckEnd(t.dir.FS, path)); err != nil {
			return err
		}
	}
	name, err := atomicfs.ReadMarker(t.dir.FS, t.dir.TablesDir(), "manifest")
	return cmp.Or(err, error(&fault.DamageError{Path: t.dir.TablePath(name), Err: cause}))
}

// LinkTo makes a new folder a copy of the tables as they are, from hard links.
func (t *Tables) LinkTo(dir string) error { return t.db.Checkpoint(dir) }

// CheckAll reads every table, and verifies the order of the levels.
func (t *Tables) CheckAll() error { return t.explain(t.db.CheckLevels(nil)) }
