package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/wal"
)

// The two files of a manifest.
const (
	original = iota
	spare
)

// digest sums up the bytes that are written to it.
type digest struct {
	bytes int64
	crc   uint32
}

func (d *digest) Write(b []byte) (int, error) {
	d.bytes, d.crc = d.bytes+int64(len(b)), crc32.Update(d.crc, castagnoli, b)
	return len(b), nil
}

func (d *digest) read(files vfs.FS, path string, limit int64) error {
	return copyFile(d, files, path, limit)
}

// copyFile reads from the disk, not from the page cache.
func copyFile(to io.Writer, files vfs.FS, path string, limit int64) error {
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	wal.Uncache(file)
	_, err = io.Copy(to, io.LimitReader(file, limit))
	return cmp.Or(err, file.Close())
}

// pair is a manifest and its copy.
type pair struct {
	fs    vfs.FS
	paths [2]string

	mu    sync.Mutex
	want  digest      // What both should hold.
	files [2]vfs.File // Set while Pebble writes the manifest.
}

func (k *Keeper) newPair(name string) *pair {
	return &pair{fs: k.FS, paths: [2]string{k.path(name), k.path(copyPrefix + name)}}
}

// check returns what is wrong with one of the files, or an error that says nothing about it.
func (p *pair) check(side int) (*Damage, error) {
	var found digest
	switch err := found.read(p.fs, p.paths[side], math.MaxInt64); {
	case errors.Is(err, fs.ErrNotExist):
		return &Damage{p.paths[side], errMissing}, nil
	case errors.Is(err, syscall.EIO):
		return &Damage{p.paths[side], err}, nil
	case err != nil || found == p.want:
		return nil, err
	}
	return &Damage{p.paths[side], errors.New("it differs from what was written")}, nil
}

// scrub mends either file from the other, and returns what it mended.
func (p *pair) scrub() (mended *Damage, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found [2]*Damage
	for side := range found {
		if found[side], err = p.check(side); err != nil {
			return nil, err
		}
	}
	switch {
	case found[original] != nil && found[spare] != nil:
		return nil, &Damage{p.paths[original], fmt.Errorf("%w, and its copy is damaged too", found[original].Err)}
	case found[original] != nil:
		return found[original], p.rewrite(original, p.paths[spare])
	case found[spare] != nil:
		return found[spare], p.rewrite(spare, p.paths[original])
	}
	return nil, nil
}

// rewrite replaces one of the files, whole and durably, with the start of source.
func (p *pair) rewrite(side int, source string) error {
	dir := p.fs.PathDir(source)
	temporary := p.fs.PathJoin(dir, copyPrefix+"tmp")
	file, err := p.fs.Create(temporary, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	var copied digest
	if err = copyFile(io.MultiWriter(&copied, file), p.fs, source, p.want.bytes); err == nil && copied != p.want {
		err = &Damage{source, errors.New("it changed while it was copied")}
	}
	if err = cmp.Or(err, file.Sync()); err == nil {
		err = p.fs.Rename(temporary, p.paths[side])
	}
	if err == nil && p.files[side] != nil { // Pebble goes on in the new file.
		file, p.files[side] = p.files[side], file
	}
	return cmp.Or(err, file.Close(), wal.SyncDir(p.fs, dir))
}

// pairWriter is the file that Pebble writes a manifest to. It only appends, syncs and closes.
type pairWriter struct {
	vfs.File
	*pair
}

func (p *pair) create(category vfs.DiskWriteCategory) (_ vfs.File, err error) {
	if p.files[original], err = p.fs.Create(p.paths[original], category); err != nil {
		return nil, err
	}
	if p.files[spare], err = p.fs.Create(p.paths[spare], category); err != nil {
		return nil, cmp.Or(err, p.files[original].Close())
	}
	return pairWriter{p.files[original], p}, nil
}

func (w pairWriter) Write(b []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.want.Write(b)
	if n, err := w.files[original].Write(bytes.Clone(b)); err != nil { // A file may change what it is given.
		return n, err
	}
	return w.files[spare].Write(b)
}

func (w pairWriter) Sync() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.files[original].Sync(), w.files[spare].Sync())
}

func (w pairWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	files := w.files
	w.files = [2]vfs.File{}
	return cmp.Or(files[original].Close(), files[spare].Close())
}
