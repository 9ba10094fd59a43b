package harness

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/storage"
)

// Volume is the real disk with a quota on a directory, and with faults on demand.
// Its syncs do nothing but fail when told to.
type Volume struct {
	storage.FS
	dir   string
	fault atomic.Pointer[func(errorfs.Op) error]

	mu       sync.Mutex // Makes a write one step with the check for its room.
	capacity int64
}

// NewVolume lets the files under dir take capacity bytes.
func NewVolume(dir string, capacity int64) *Volume {
	v := &Volume{dir: dir, capacity: capacity}
	v.FS = errorfs.Wrap(quotaFS{vfs.Default, v}, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if fault := v.fault.Load(); fault != nil {
			return (*fault)(op)
		}
		return nil
	}))
	return v
}

// Inject has fault decide the outcome of each operation from now on.
func (v *Volume) Inject(fault func(errorfs.Op) error) { v.fault.Store(&fault) }

// Leave acts as another program that takes or gives back space, until free bytes are left.
func (v *Volume) Leave(free int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.capacity = v.Used() + free
}

// Used is the size of the files.
func (v *Volume) Used() (bytes int64) {
	seen := map[uint64]bool{} // Links share their space.
	// Files come and go meanwhile, so errors are passed over.
	_ = filepath.WalkDir(v.dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			if inode := info.Sys().(*syscall.Stat_t).Ino; !seen[inode] {
				seen[inode], bytes = true, bytes+info.Size()
			}
		}
		return nil
	})
	return bytes
}

type quotaFS struct {
	vfs.FS
	volume *Volume
}

func (q quotaFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	q.volume.mu.Lock()
	defer q.volume.mu.Unlock()
	total := q.volume.capacity
	used := min(q.volume.Used(), total)
	return vfs.DiskUsage{AvailBytes: uint64(total - used), TotalBytes: uint64(total), UsedBytes: uint64(used)}, nil
}

func (q quotaFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return q.wrap(q.FS.Create(name, category))
}

func (q quotaFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return q.wrap(q.FS.OpenReadWrite(name, category, options...))
}

func (q quotaFS) wrap(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return &quotaFile{File: file, volume: q.volume}, nil
}

type quotaFile struct {
	vfs.File
	volume *Volume
	offset int64
}

func (f *quotaFile) Write(b []byte) (int, error) {
	n, err := f.WriteAt(b, f.offset)
	f.offset += int64(n)
	return n, err
}

// WriteAt writes what fits, as a real disk does.
func (f *quotaFile) WriteAt(b []byte, offset int64) (int, error) {
	f.volume.mu.Lock()
	defer f.volume.mu.Unlock()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	fitting := int64(len(b))
	if offset+fitting > info.Size() {
		fitting = min(fitting, max(0, info.Size()+max(0, f.volume.capacity-f.volume.Used())-offset))
	}
	n, err := f.File.WriteAt(b[:fitting], offset)
	if err == nil && n < len(b) {
		err = &fs.PathError{Op: "write", Path: info.Name(), Err: syscall.ENOSPC}
	}
	return n, err
}

func (*quotaFile) Preallocate(int64, int64) error { return nil }
func (*quotaFile) Sync() error                    { return nil }
func (*quotaFile) SyncData() error                { return nil }
func (*quotaFile) SyncTo(int64) (bool, error)     { return false, nil }
