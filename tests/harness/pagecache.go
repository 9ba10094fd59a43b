package harness

import (
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// PageCache is the real file system, with the log's segments behind a model of Linux's page cache.
// After a failed sync that keeps the pages which it could not write, and takes them for clean.
// Reads see them until they are dropped, and later syncs succeed without writing them.
type PageCache struct {
	vfs.FS
	mu        sync.Mutex
	failsNext bool
	onDisk    map[string][]byte
	unwritten map[string]bool
}

// NewPageCache returns one whose syncs succeed.
func NewPageCache() *PageCache {
	return &PageCache{FS: vfs.Default, onDisk: map[string][]byte{}, unwritten: map[string]bool{}}
}

// FailNextSync has the disk refuse one write of a segment.
func (c *PageCache) FailNextSync() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failsNext = true
}

// Remount drops all pages.
func (c *PageCache) Remount() { c.drop("") }

func (c *PageCache) drop(prefix string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path := range c.unwritten {
		if _, err := os.Stat(path); err == nil && strings.HasPrefix(path, prefix) {
			_ = os.WriteFile(path, c.onDisk[path], 0o600) // The test finds the pages still there.
			delete(c.unwritten, path)
		}
	}
}

// OpenReadWrite is how segments are opened for writing and for recovery.
func (c *PageCache) OpenReadWrite(path string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := c.FS.OpenReadWrite(path, category, options...)
	if err != nil || !strings.HasSuffix(path, ".log") {
		return file, err
	}
	return cachedFile{file, c, path}, nil
}

type cachedFile struct {
	vfs.File
	cache *PageCache
	path  string
}

func (f cachedFile) SyncData() (err error) {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failsNext {
		c.failsNext, c.unwritten[f.path] = false, true
		return syscall.EIO
	}
	if !c.unwritten[f.path] {
		c.onDisk[f.path], err = os.ReadFile(f.path)
	}
	return err
}

// Fd stands for the advice to drop the file's pages, which is all that the log wants it for.
func (f cachedFile) Fd() uintptr {
	f.cache.drop(f.path)
	return f.File.Fd()
}
