package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2"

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

// CheckTableFile reads a whole table file, and returns a DamageError if it is not sound.
func CheckTableFile(ctx context.Context, files FS, path string) error {
	return checkTableFile(files, path, false, func(int) error { return ctx.Err() })
}

// CheckTable is CheckTableFile for one of the store's tables, or a Base's link to one. It notes what it finds.
func (s *Store) CheckTable(ctx context.Context, path string) error {
	err := CheckTableFile(ctx, s.dir.FS, path)
	if damage, ok := errors.AsType[*fault.DamageError](err); ok {
		damage.Path = s.dir.TablePath(s.dir.FS.PathBase(path))
		s.NoteDamage(damage)
	}
	return err
}

func uncache(files FS, path string) {
	if file, err := files.Open(path); err == nil { // What reads it next meets the error too.
		wal.Uncache(file)
		_ = file.Close() // It was only read.
	}
}

// checkTableFile calls pace after each read. With fromDisk it passes the page cache by,
// which would hide what the disk has, and is better spent on what clients read.
func checkTableFile(files FS, path string, fromDisk bool, pace func(bytes int) error) error {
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
