package backup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// directory is a Destination on a file system that has hard links.
type directory string

func (d directory) String() string { return string(d) }

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

func (d directory) Create(ctx context.Context, name string, content []byte) error {
	path := d.path(name)
	folder := filepath.Dir(path)
	if err := cmp.Or(ctx.Err(), makeFolder(folder)); err != nil {
		return err
	}
	file, err := os.CreateTemp(folder, filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Link(file.Name(), path) // Unlike a rename, it replaces nothing.
	}
	// Also an object that exists must be durable: its writer may have died before this sync.
	return cmp.Or(ignoreMissing(os.Remove(file.Name())), syncFolder(folder), err)
}

func (d directory) Read(ctx context.Context, name string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	return readObject(file)
}

func (d directory) List(_ context.Context, folder string) (Listing, error) {
	entries, err := os.ReadDir(d.path(folder))
	listing := Listing{}
	for _, entry := range entries {
		name := folder + "/" + entry.Name()
		if info, err := os.Stat(d.path(name)); ignoreMissing(err) != nil {
			return nil, err
		} else if err == nil && !info.IsDir() {
			listing[name] = info.Size()
		}
	}
	return listing, ignoreMissing(err)
}

func (d directory) Delete(_ context.Context, name string) error {
	// The sync keeps a manifest from outliving its pieces in a power cut.
	return ignoreMissing(cmp.Or(os.Remove(d.path(name)), syncFolder(filepath.Dir(d.path(name)))))
}

// makeFolder is a durable os.MkdirAll.
func makeFolder(path string) error {
	_, err := os.Stat(path)
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	return cmp.Or(makeFolder(parent), os.MkdirAll(path, 0o700), syncFolder(parent))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
