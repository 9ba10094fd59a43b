package storage

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/format"
)

var le = binary.LittleEndian

// entryOverheadBytes is about what an overlay entry costs besides its value.
const entryOverheadBytes = 256

// largeWrite lets one command write more than fits in memory, and still be
// atomic, by shadow paging.
//
// A page that the command itself created is invisible until the root commits, so
// it can be committed early. From the first such spill on, the command edits no
// older page: it copies the page to a new number instead. An intent in the
// garbage queue covers the early pages, and the real commit removes it. The
// collector leaves an intent alone only while its transaction lives, so after a
// failure or a crash nothing leaks.
type largeWrite struct {
	pageBytes        int // Held by the current step since it last spilled.
	keptBytes        int // Held by the step, but not spillable.
	earlierPageBytes int // Held by earlier steps.
	borrowedBytes    int // Of the memory that transactions share.
	shadowing        bool
	intents          []format.Garbage

	// These are a reader's.
	privateIDs uint64
	aside      *disk.Pages
}

// largeWrites is what the large writes of a store's transactions share.
type largeWrites struct {
	borrowedBytes atomic.Int64 // Of limits.sharedPageBytes.
	heldIntents   sync.Map     // The garbage intents of live transactions.
}

func (w *largeWrite) beginStep() {
	w.earlierPageBytes += w.pageBytes + w.keptBytes
	w.pageBytes, w.keptBytes, w.shadowing = 0, 0, false
}

// isFresh reports whether the current step made a page, or its whole collection.
func (tx *Tx) isFresh(p format.PageID) bool {
	first := tx.mark.firstID
	return first != 0 && (p.ID >= first || p.Number >= first)
}

// spillIfLarge must be called only where no page is half edited, and nothing
// holds on to an overlay entry other than a root.
func (tx *Tx) spillIfLarge() {
	// Growing with what has to stay keeps the total work linear.
	w := &tx.large
	if w.pageBytes > max(tx.store.limits().ownPageBytes+w.borrowedBytes, w.keptBytes) && !tx.borrow() {
		tx.spill()
	}
	tx.needWrites()
}

// borrow takes more of the memory that all transactions share, if there is any.
// Spilling logs whole pages, so it is worth avoiding.
func (tx *Tx) borrow() bool {
	if tx.silent { // It has no log.
		return false
	}
	s, w := tx.store, &tx.large
	wanted, shared := w.pageBytes-w.borrowedBytes, s.limits().sharedPageBytes
	if tx.work.hasLargeRecords() { // They are logged whole in any case.
		shared /= 4
	}
	if s.large.borrowedBytes.Add(int64(wanted)) > shared {
		s.large.borrowedBytes.Add(int64(-wanted))
		return false
	}
	w.borrowedBytes += wanted
	return true
}

func (tx *Tx) spill() {
	if tx.access == Read {
		tx.spillAside()
		return
	}
	fault.Must(tx.store.admitWrite())
	tx.dropCleanRecords()
	early := tx.store.NewTx()
	early.ops = make([]byte, 0, tx.large.pageBytes)
	freed := map[uint64][]byte{} // Older pages that the step deleted, by collection.
	var ids []uint64
	for _, e := range tx.overlay.detach(tx.mark.entries) {
		if e.key[0] != format.TagPage || !e.written {
			tx.overlay.push(e)
			continue
		}
		switch page := format.SplitPageKey(e.key); {
		case tx.isFresh(page):
			early.copyEntry(e)
			ids = append(ids, page.ID)
		case !e.exists:
			freed[page.ID] = le.AppendUint64(freed[page.ID], page.Number)
		default:
			tx.overlay.push(e)
			continue
		}
		e.written = false
	}
	tx.forgetSpilled()

	for kind, lists := range map[format.GarbageKind]map[uint64][]byte{format.GarbageList: freed, format.GarbageSpans: tx.takeDroppedLeaves()} {
		for id, content := range lists {
			list := format.PageID{ID: id, Number: tx.newID()}
			early.put(early.openPage(list), nil, content)
			tx.enqueue(format.Garbage{Kind: kind, PageID: list}, nil)
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		early.enqueue(tx.holdIntent(id), le.AppendUint64(nil, tx.store.nextID.Load()))
	}
	_, err := early.commit()
	fault.Must(err)
	tx.large.pageBytes, tx.large.keptBytes, tx.large.shadowing = 0, len(tx.ops)-tx.mark.ops+tx.loose.bytes-tx.mark.memberBytes, true
}

// takeDroppedLeaves removes the step's drops of loose leaves, and lists their spans by collection.
func (tx *Tx) takeDroppedLeaves() map[uint64][]byte {
	lists, f := map[uint64][]byte{}, &tx.effects
	kept := slices.DeleteFunc(f.drops[tx.mark.effects.drops:], func(keys format.Span) bool {
		if keys.Start[0] != format.TagMember {
			return false
		}
		shelf, _ := format.SplitMemberKey(keys.Start)
		if shelf.Number == 0 { // It drops the whole collection.
			return false
		}
		lists[shelf.ID] = format.AppendBytes(format.AppendBytes(lists[shelf.ID], keys.Start), keys.End)
		return true
	})
	f.drops = f.drops[:tx.mark.effects.drops+len(kept)]
	return lists
}

// forgetSpilled lets go of the entries that no longer count as written.
func (tx *Tx) forgetSpilled() {
	tx.mark.undo = slices.DeleteFunc(tx.mark.undo, func(u undoEntry) bool { return !u.entry.written })
	tx.relogStep()
}

func (tx *Tx) copyEntry(from *entry) {
	if !from.exists && from.absent {
		return
	}
	e := tx.overlay.add(from.hash, from.key)
	e.absent = from.absent
	tx.write(e, from.value, from.exists)
}

func (tx *Tx) write(e *entry, value []byte, exists bool) {
	if exists {
		tx.put(e, nil, value)
	} else {
		tx.delete(e)
	}
}

// relogStep replaces the step's edits in the log record with the whole values of
// the records that it still holds.
func (tx *Tx) relogStep() {
	// A new buffer, since values may point into the old one.
	tx.ops, tx.refs = bytes.Clone(tx.ops[:tx.mark.ops]), tx.mark.refs
	for _, e := range tx.overlay.entries {
		if e.written && !e.draft && e.step == tx.mark.step {
			if e.ref > tx.mark.refs {
				e.ref = 0
			}
			tx.write(e, e.value, e.exists)
		}
	}
}

func (tx *Tx) enqueue(g format.Garbage, value []byte) { tx.put(tx.overlay.open(g.Key()), nil, value) }

// holdIntent returns the step's intent for a collection.
func (tx *Tx) holdIntent(id uint64) format.Garbage {
	intent := format.Garbage{Kind: format.GarbageIntent, PageID: format.PageID{ID: id, Number: tx.mark.firstID}}
	if id >= tx.mark.firstID {
		intent.Number = 0
	}
	if _, held := tx.store.large.heldIntents.LoadOrStore(intent, struct{}{}); !held {
		tx.large.intents = append(tx.large.intents, intent)
	}
	return intent
}

// fulfilIntents makes the commit keep the pages that were written ahead.
func (tx *Tx) fulfilIntents() {
	for _, intent := range tx.large.intents {
		tx.delete(tx.overlay.open(intent.Key()))
	}
}

// releaseIntents leaves those from n on, if they are still queued, to the collector.
func (tx *Tx) releaseIntents(n int) {
	for _, intent := range tx.large.intents[n:] {
		tx.store.large.heldIntents.Delete(intent)
		tx.store.collector.Wake()
	}
	tx.large.intents = tx.large.intents[:n]
}

func (tx *Tx) endLargeWrite() {
	tx.releaseIntents(0)
	if tx.large.borrowedBytes > 0 {
		tx.store.large.borrowedBytes.Add(int64(-tx.large.borrowedBytes))
	}
	tx.large = largeWrite{}
}
