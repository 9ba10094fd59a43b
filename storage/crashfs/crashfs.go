// Package crashfs is a file system in memory that can show what a power cut would leave of it. It is for tests.
package crashfs

import (
	"io"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FS is Pebble's crashable file system, made safe to clone while it is in use.
type FS struct {
	*vfs.MemFS
	// cloning keeps CrashClone apart from the methods that take Pebble's read lock twice,
	// which deadlock if a clone comes between. Every checkpoint calls Link.
	cloning sync.Mutex
}

// New returns an empty file system.
func New() *FS { return &FS{MemFS: vfs.NewCrashableMem()} }

// CrashClone returns what would survive a power cut now.
func (f *FS) CrashClone(kept vfs.CrashCloneCfg) *FS {
	f.cloning.Lock()
	defer f.cloning.Unlock()
	return &FS{MemFS: f.MemFS.CrashClone(kept)}
}

// Link implements vfs.FS.
func (f *FS) Link(from, to string) error {
	f.cloning.Lock()
	defer f.cloning.Unlock()
	return f.MemFS.Link(from, to)
}

// Lock implements vfs.FS.
func (f *FS) Lock(name string) (io.Closer, error) {
	f.cloning.Lock()
	defer f.cloning.Unlock()
	return f.MemFS.Lock(name)
}

// ReuseForWrite implements vfs.FS.
func (f *FS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f.cloning.Lock()
	defer f.cloning.Unlock()
	return f.MemFS.ReuseForWrite(from, to, category)
}
