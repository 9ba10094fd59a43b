package disk

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// CopyOnWrite makes the folder to look like the folder from, by symbolic links to its files. On the file
// system that it returns, nothing that is done under to changes those files. Both must be on the real disk.
func CopyOnWrite(files vfs.FS, from, to string) (vfs.FS, error) {
	from, err := filepath.Abs(from)
	if err != nil {
		return nil, err
	}
	return copyOnWriteFS{files}, linkTree(from, to)
}

func linkTree(from, to string) error {
	info, err := os.Stat(from)
	switch {
	case err != nil:
		return err
	case isBallast(from) || filepath.Base(from) == "LOCK": // Taking a lock writes to its file.
		return nil
	case !info.IsDir():
		if os.Symlink(from, to) != nil { // Some file systems have no links.
			return vfs.Copy(vfs.Default, from, to)
		}
		return nil
	}
	entries, err := os.ReadDir(from)
	if err = cmp.Or(err, os.Mkdir(to, 0o700)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := linkTree(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func isBallast(path string) bool { return strings.HasPrefix(filepath.Base(path), ballastPrefix) }

// copyOnWriteFS needs to guard only the calls that write to an existing file. Create, Rename and Remove replace a link.
type copyOnWriteFS struct{ vfs.FS }

func (c copyOnWriteFS) Unwrap() vfs.FS { return c.FS }

func (c copyOnWriteFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	if isBallast(name) { // A copy has nothing to keep space for.
		return nil, errors.ErrUnsupported
	}
	if err := c.detach(name); err != nil {
		return nil, err
	}
	return c.FS.OpenReadWrite(name, category, options...)
}

func (c copyOnWriteFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := c.detach(from); err != nil {
		return nil, err
	}
	return c.FS.ReuseForWrite(from, to, category)
}

// detach puts a copy of a link's file in its place.
func (c copyOnWriteFS) detach(name string) error {
	info, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().Type() != fs.ModeSymlink {
		return nil
	}
	copied := name + ".copy"
	if err = cmp.Or(err, vfs.Copy(c.FS, name, copied)); err != nil {
		return err
	}
	return c.Rename(copied, name)
}
