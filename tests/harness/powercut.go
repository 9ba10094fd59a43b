package harness

import (
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/storage"
	"cairn/storage/crashfs"
	"cairn/storage/wal"
)

// replyGrace lets replies that were sent before a cut arrive, so that they count.
const replyGrace = time.Millisecond

// Disk is a file system in memory whose power can be cut. A cut sets aside what
// would have survived. The server never notices, and is stopped in the usual way.
type Disk struct {
	storage.FS
	memory *crashfs.FS

	mu        sync.Mutex // Held during a cut, which stops all writing.
	plan      *Cut
	survivor  *crashfs.FS
	partner   *Disk
	hasFailed atomic.Bool
}

// Cut says when the power fails, and how badly.
type Cut struct {
	// After is how many more changes to the disk succeed.
	After int
	// SkipLogGroups leaves the log's writes and syncs out of that count. They are
	// so many that the steps of a checkpoint would seldom be hit.
	SkipLogGroups bool
	// KeptPercent of the unsynced blocks and directory entries survive.
	KeptPercent int
	Seed        uint64
}

// NewDisk returns an empty disk for a server whose directory is dir.
func NewDisk(t testing.TB, dir string) *Disk {
	t.Helper()
	memory := crashfs.New()
	// Long replies spill to the real disk, whatever the store's file system.
	if err := os.MkdirAll(path.Join(dir, storage.Folder, "scratch"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := memory.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for dir != "/" {
		dir = path.Dir(dir)
		if err := wal.SyncDir(memory, dir); err != nil {
			t.Fatal(err)
		}
	}
	return newDisk(memory)
}

func newDisk(memory *crashfs.FS) *Disk {
	d := &Disk{memory: memory}
	d.FS = errorfs.Wrap(d.memory, errorfs.InjectorFunc(d.before))
	return d
}

// SharePowerWith has the disk's cut hit another too, which must have no plan of its own.
func (d *Disk) SharePowerWith(other *Disk) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.partner = other
}

// Plan replaces the cut to come. Nil calls it off.
func (d *Disk) Plan(cut *Cut) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.plan = cut
}

// HasFailed reports whether the power has been cut. Whatever a client learnt
// before it returned false must survive.
func (d *Disk) HasFailed() bool { return d.hasFailed.Load() }

// Survivor returns the disk as the cut left it.
func (d *Disk) Survivor() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return newDisk(d.survivor)
}

func (d *Disk) before(op errorfs.Op) error {
	if op.Kind.ReadOrWrite() == errorfs.OpIsRead {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	cut := d.plan
	if cut == nil || d.survivor != nil || cut.SkipLogGroups && isLogGroup(op) {
		return nil
	}
	if cut.After--; cut.After >= 0 {
		return nil
	}
	if d.partner != nil {
		d.partner.mu.Lock()
		defer d.partner.mu.Unlock()
		defer d.partner.fail(cut, 1)
	}
	time.Sleep(replyGrace)
	d.fail(cut, 0)
	return nil
}

// fail needs d.mu. Disks that fail together draw from different streams of the seed.
func (d *Disk) fail(cut *Cut, stream uint64) {
	d.hasFailed.Store(true)
	d.survivor = d.memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: cut.KeptPercent, RNG: rand.New(rand.NewPCG(cut.Seed, stream))})
}

func isLogGroup(op errorfs.Op) bool {
	return inLogFolder(op.Path) && (op.Kind == errorfs.OpFileWriteAt || op.Kind == errorfs.OpFileSyncData)
}

func inLogFolder(name string) bool { return strings.Contains(name, storage.Folder+"/log") }
