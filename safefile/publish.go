// Package safefile replaces files atomically and durably.
package safefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// syncBytes keeps a file's unsynced data small, since a sync of the log may have to wait for it.
const syncBytes = 4 << 20

// Publish leaves at path either all that write gives, durably, or what was there
// before. Once ctx has ended, writes fail. A new file is private to its owner;
// one that replaces another keeps its owner and mode.
func Publish(ctx context.Context, path string, write func(io.Writer) error) error {
	return publish(ctx, path, renameio.WithExistingPermissions(), write)
}

// PublishSecret is like Publish, but the file is always private to its owner.
func PublishSecret(ctx context.Context, path string, write func(io.Writer) error) error {
	return publish(ctx, path, renameio.WithStaticPermissions(0o600), write)
}

func publish(ctx context.Context, path string, permissions renameio.Option, write func(io.Writer) error) error {
	previous, err := os.Lstat(path)
	if err == nil && !previous.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, and would be replaced by one", path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }() // Its sync is what counts.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder.Name()), renameio.WithPermissions(0o600), permissions)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // There is an error to report already, or nothing to clean.
	if previous != nil {
		if owner, ok := previous.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(owner.Uid), int(owner.Gid)) // Only root may give a file away.
		}
	}
	if err := write(&syncingWriter{ctx: ctx, file: file.File}); err != nil {
		return err
	}
	return cmp.Or(file.CloseAtomicallyReplace(), folder.Sync())
}

// RemoveUnpublished removes what a Publish of path left when its process died.
func RemoveUnpublished(path string) error {
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		number, found := strings.CutPrefix(entry.Name(), "."+filepath.Base(path))
		if found && len(number) > 8 && strings.Trim(number, "0123456789") == "" {
			err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(path), entry.Name())))
		}
	}
	return err
}

type syncingWriter struct {
	ctx      context.Context
	file     *os.File
	unsynced int
}

func (w *syncingWriter) Write(b []byte) (int, error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	n, err := w.file.Write(b)
	if w.unsynced += n; err == nil && w.unsynced >= syncBytes {
		w.unsynced, err = 0, w.file.Sync()
	}
	return n, err
}

// Exists is also true of a path that cannot be looked at, or is a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
