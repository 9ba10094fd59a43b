package storage

import (
	"cmp"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/format"
)

// Options configures Open. Only Dir is required.
type Options struct {
	// Dir is the directory under which Folder lies.
	Dir string
	// Databases is how many databases there are. The default is 16.
	Databases int
	Mode      format.Mode
	// Format is that of a store that is made anew, and not from a base. The default is the newest.
	Format format.Version
	// HasCopyElsewhere lets Open set data that is too damaged to start aside, and open an empty stand-in.
	HasCopyElsewhere bool
	// Unfinished has a store that Open makes anew count as none until Finish. Close or a crash before that leaves no store.
	Unfinished bool
	Settings
	// Upkeep holds until SetUpkeep.
	Upkeep Upkeep
	// OnCommit is called after each commit, while its keys are still locked. It
	// must be quick, and must not start a transaction.
	OnCommit func(Commit)
	Log      *slog.Logger
	// FS and Now replace the disk and the clock, for tests.
	FS  FS
	Now func() time.Time
}

// Settings are the options that can change while a store is open.
type Settings struct {
	// MemoryBytes is the budget of the whole process, of which the store takes its shares.
	MemoryBytes int64
	// BacklogBytes is how much log is kept from before the last checkpoint.
	BacklogBytes int64
	// RelaxedSync makes WaitDurable wait only until the operating system has the
	// log, which is then synced every second.
	RelaxedSync bool
	// UnlinksExpired echoes the expiry of a key as UNLINK, not DEL.
	UnlinksExpired bool
}

func (o Options) withDefaults() Options {
	o.Databases = cmp.Or(o.Databases, 16)
	o.Format = cmp.Or(o.Format, format.Newest)
	o.MemoryBytes = cmp.Or(o.MemoryBytes, 256<<20)
	o.Log = cmp.Or(o.Log, slog.Default())
	o.FS = cmp.Or(o.FS, vfs.Default)
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}

// liveSettings is what can be set while transactions run.
type liveSettings struct {
	limits                                atomic.Pointer[limits]
	backlogBytes                          atomic.Int64
	relaxedSync, keepsExpired, notesParts atomic.Bool
	loosensAtRandom, unlinksExpired       atomic.Bool
	expirySuspended                       atomic.Bool
}

// limits are the shares of the memory budget. What they leave is for
// connections, and for the headroom that Go's collector needs.
type limits struct {
	cacheBytes int64 // Records, dirty ones included.
	// The tables' indexes and filters have indexBytes, and may borrow from the cache up to maxIndexBytes.
	indexBytes, maxIndexBytes int64
	blockCacheBytes           int64 // Pebble's blocks, for scans.
	// An epoch is checkpointed when its records or its log reach these sizes.
	// Their ceilings bound the time that a restart spends replaying.
	epochBytes, epochLogBytes int64
	// A command spills once its pages take more than its own share and what it
	// can borrow from the shared one.
	ownPageBytes    int
	sharedPageBytes int64
	sortBytes       int   // For each Sorter.
	workBytes       int64 // The allowance for large records, sorts, writes and scripts.
	mergeBytes      int64 // The blocks that a merge or a scan holds of the unmerged checkpoints.
	segmentBytes    int64
}

const maxEpochBytes = 192 << 20

func limitsFor(memoryBytes int64) *limits {
	return &limits{
		cacheBytes:      memoryBytes * 3 / 8,
		indexBytes:      max(memoryBytes/7, 1<<20),
		maxIndexBytes:   max(memoryBytes*9/32, 1<<20),
		blockCacheBytes: BlockCacheBytes(memoryBytes),
		epochBytes:      min(memoryBytes/8, maxEpochBytes),
		epochLogBytes:   min(memoryBytes/2, 128<<20),
		ownPageBytes:    int(min(memoryBytes/512, 1<<20)),
		sharedPageBytes: min(memoryBytes/16, 128<<20),
		sortBytes:       int(min(memoryBytes/32, 32<<20)),
		workBytes:       memoryBytes / 8,
		mergeBytes:      memoryBytes / 16,
		segmentBytes:    min(memoryBytes/8, 32<<20),
	}
}

// BlockCacheBytes is Pebble's share of a memory budget. With cgo it lies outside the Go heap.
// Pebble takes its memtables out of it, so a very small one would hold nothing.
func BlockCacheBytes(memoryBytes int64) int64 { return max(memoryBytes/32, 4<<20) }

func (s *Store) limits() *limits { return s.settings.limits.Load() }

// Configure applies new settings. The caches of the tables keep their sizes until the next Open.
func (s *Store) Configure(settings Settings) {
	limits := limitsFor(settings.MemoryBytes)
	s.settings.limits.Store(limits)
	s.settings.backlogBytes.Store(settings.BacklogBytes)
	s.settings.relaxedSync.Store(settings.RelaxedSync)
	s.settings.unlinksExpired.Store(settings.UnlinksExpired)
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	if s.cache != nil {
		s.cache.SetLimit(limits.cacheBytes)
		s.cache.Shrink()
	}
}
