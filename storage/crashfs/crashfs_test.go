package crashfs

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// With Pebble's own file system, this hangs.
func TestCloningWhileFilesAreLinkedAndLocked(t *testing.T) {
	fs := New()
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		for range 100_000 {
			fs.CrashClone(vfs.CrashCloneCfg{})
		}
	}()
	for !done.Load() {
		lock, err := fs.Lock("a")
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(fs.Link("a", "b"), fs.Remove("b"), lock.Close()); err != nil {
			t.Fatal(err)
		}
	}
}
