package disk

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/datadir"
)

// smallBallastBytes is enough for a new manifest and a small log segment.
const smallBallastBytes = 1 << 20

const ballastPrefix = "BALLAST-"

// ballast is a file without content. It keeps space from other programs until the store needs it.
type ballast struct {
	fs    vfs.FS
	path  string
	mu    sync.Mutex
	bytes atomic.Int64 // 0 also for a file that an earlier run left, until hold is called.
}

func newBallast(dir datadir.Dir, purpose string) *ballast {
	return &ballast{fs: dir.FS, path: dir.Path(ballastPrefix + purpose)}
}

// hold makes the file about this large, if there is room.
func (b *ballast) hold(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if held := b.bytes.Load(); bytes < held/4 && b.fs.Remove(b.path) == nil {
		b.bytes.Store(0)
	} else if bytes <= held+held/4 {
		return
	}
	file, err := b.fs.OpenReadWrite(b.path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }() // It has no content to lose.
	if file.Preallocate(0, bytes) == nil {
		_, _ = file.WriteAt([]byte{0}, bytes-1) // Its size then tells what it holds.
	}
	if info, err := file.Stat(); err == nil {
		b.bytes.Store(info.Size())
	}
}

// release reports whether there was a file to remove.
func (b *ballast) release() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes.Store(0)
	return b.fs.Remove(b.path) == nil
}
