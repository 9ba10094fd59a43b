package storage

import (
	"time"

	"cairn/storage/allowance"
	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/sorter"
)

const (
	// unclaimedBytes is what a transaction may take for any one use without a claim.
	unclaimedBytes = 64 << 10
	// recordCopies is how often a record that is read lies in memory: in its table's
	// block, by itself, and in what the command makes of it.
	recordCopies = 3
	// writeCopies is the same for what is written: in the transaction, the log and the cache.
	writeCopies = 3
)

// use is something that a transaction takes memory for.
type use int

const (
	useRecords use = iota // It works on about one at a time, so the largest counts.
	useBuffers
	useWrites
	useCaller
	useCount
)

// workspace is the memory that a transaction has claimed of its store's allowance.
//
// A transaction waits for it with its keys locked. That cannot deadlock, because
// one that has a claim never waits for a key: it is dropped, and its claim with it.
type workspace struct {
	// open is false for what runs one at a time anyway, or may wait for others while it
	// holds memory: recovery, a replica's applier, a snapshot's walk, and a transaction
	// that has the store to itself.
	open    bool
	needs   [useCount]int
	asked   int // What claim has been asked to hold.
	claim   allowance.Claim
	waiting func(waits bool)
}

// NeedBuffer comes before the running command allocates so many bytes, which it may
// keep until it ends. It waits until the budget has room for them.
func (tx *Tx) NeedBuffer(bytes int) { tx.need(useBuffers, tx.work.needs[useBuffers]+bytes) }

// NeedMemory says how many bytes the transaction's body holds by itself, across its
// steps. It waits until the budget has room for them.
func (tx *Tx) NeedMemory(bytes int) { tx.need(useCaller, bytes) }

// OnWait has notify called before and after each wait for memory, until the
// transaction ends or notify is replaced. It may be nil.
func (tx *Tx) OnWait(notify func(waits bool)) { tx.work.waiting = notify }

// NeedRecord comes before a record or a table's block of so many bytes is read or copied.
// It waits until the budget has room for that.
func (tx *Tx) NeedRecord(bytes int) {
	if bytes > unclaimedBytes {
		tx.need(useRecords, recordCopies*bytes)
	}
}

// hasLargeRecords reports whether the running command has met one.
func (w *workspace) hasLargeRecords() bool { return w.needs[useRecords] > 0 }

// needWrites comes after the transaction's writes have grown.
func (tx *Tx) needWrites() {
	if bytes := tx.PendingBytes() + len(tx.overlay.entries)*entryOverheadBytes/writeCopies; bytes > unclaimedBytes {
		tx.need(useWrites, writeCopies*bytes)
	}
}

func (tx *Tx) need(u use, bytes int) {
	w := &tx.work
	w.needs[u] = max(w.needs[u], bytes)
	if bytes <= unclaimedBytes || !w.open {
		return
	}
	total := 0
	for _, need := range w.needs {
		total += need
	}
	if total > w.asked {
		tx.claim(total + total/4) // The spare part makes for few steps.
	}
}

func (tx *Tx) claim(bytes int) {
	s, w := tx.store, &tx.work
	w.asked = bytes
	granted := s.allowance.Ask(&w.claim, int64(bytes), s.limits().workBytes)
	if granted != nil {
		tx.outwaitOthers(granted)
	}
	s.lendCache()
}

func (tx *Tx) outwaitOthers(granted <-chan struct{}) {
	if notify := tx.work.waiting; notify != nil {
		notify(true)
		defer notify(false)
	}
	tx.await(granted)
	if tx.access == Write { // Those that went first may have filled the cache.
		fault.Must(tx.store.admitWrite())
	}
}

// await moves a reader that keeps a writer waiting to a snapshot, if it may.
func (tx *Tx) await(granted <-chan struct{}) {
	var looks <-chan time.Time
	if tx.long.allowed && tx.snapshot == nil && !tx.keyless { // A scan reads the store itself.
		looks = time.Tick(patience)
	}
	for {
		select {
		case <-granted:
			return
		case <-looks:
			tx.yieldIfObstructing()
		}
	}
}

// beginStep forgets what the last step needed for itself. The claim stays, for the next.
func (w *workspace) beginStep() { w.needs[useRecords], w.needs[useBuffers] = 0, 0 }

func (tx *Tx) closeWorkspace() {
	if tx.work.asked > 0 {
		tx.store.allowance.Release(&tx.work.claim)
		tx.store.lendCache()
	}
	tx.work = workspace{}
}

// lendCache has the cache make room for what is claimed, for the tables' filters, and for large dirty
// records, which pass the limits of their own shards.
func (s *Store) lendCache() {
	bytes := s.allowance.ClaimedBytes()
	if loan := s.checkpoints.indexLoan.Load(); loan > 0 {
		bytes += loan + s.limits().cacheBytes/8 // The cache rounds down, which only a passing need can afford.
	}
	s.mu.Lock()
	for _, p := range s.epochs() {
		bytes += 2 * p.LargeBytes
	}
	s.mu.Unlock()
	s.cache.Lend(bytes)
}

// NewSorter returns an empty sorter, which lasts until the transaction ends.
func (tx *Tx) NewSorter() *sorter.Sorter { return sorter.New(sorterHost{tx}) }

// RenewSorter is NewSorter, but takes over the memory of a small one that is done with, or nil.
func (tx *Tx) RenewSorter(old *sorter.Sorter) *sorter.Sorter {
	return sorter.Renew(sorterHost{tx}, old)
}

// sorterHost gives a sorter a transaction's memory and scratch files.
type sorterHost struct{ *Tx }

func (h sorterHost) SortBytes() int { return h.store.limits().sortBytes }

func (h sorterHost) NewFile() sorter.File { return h.newScratchFile("sort") }

// newScratchFile returns an empty file that is removed when the transaction ends.
func (tx *Tx) newScratchFile(purpose string) *disk.Temporary {
	file, err := disk.CreateTemporary(tx.store.dir.FS, tx.store.disk.ScratchPath(purpose))
	fault.Must(err)
	tx.scratchFiles = append(tx.scratchFiles, file)
	return file
}

func (tx *Tx) removeScratchFiles() {
	for _, file := range tx.scratchFiles {
		file.Close()
	}
	tx.scratchFiles = nil
}
