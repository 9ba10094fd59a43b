package storage

import (
	"cmp"

	"cairn/storage/cache"
	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// firstPrivateID begins the ids of a reader's drafts. Each reader counts from here,
// so it takes none of the store's, which on a replica are the primary's to give.
const firstPrivateID = 1 << 63

const (
	asideEntryBytes = 16 // offset u64, room u32, length u32
	asideRoomBytes  = 1 << 10
)

// aside holds the pages that a reader spills, since a reader must not write to the
// log. One file has the values, and the other an entry for each page number.
type aside struct {
	values, index *disk.Temporary
	valueBytes    int64
	entries       uint64
}

func (tx *Tx) newPrivateID() uint64 {
	tx.large.privateIDs++
	return firstPrivateID + tx.large.privateIDs - 1
}

func isPrivatePage(key []byte) bool {
	return key[0] == format.TagPage && format.SplitPageKey(key).Number >= firstPrivateID
}

// spillAside is spill for a reader.
func (tx *Tx) spillAside() {
	a := tx.openAside()
	for _, e := range tx.overlay.detach(tx.mark.entries) {
		if !e.written || !isPrivatePage(e.key) {
			tx.overlay.push(e)
			continue
		}
		e.written = false
		if e.exists {
			a.write(format.SplitPageKey(e.key).Number-firstPrivateID, e.value)
		}
	}
	tx.forgetSpilled()
	tx.large.pageBytes, tx.large.keptBytes = 0, len(tx.ops)-tx.mark.ops
}

func (tx *Tx) openAside() *aside {
	if tx.large.aside == nil {
		tx.large.aside = &aside{values: tx.newScratchFile("draft"), index: tx.newScratchFile("draft-index")}
	}
	return tx.large.aside
}

// entry gives no room for a page that has not been written.
func (a *aside) entry(n uint64) (offset int64, room, length int) {
	var entry [asideEntryBytes]byte
	if n < a.entries {
		_, err := a.index.ReadAt(entry[:], int64(n*asideEntryBytes))
		fault.Must(err)
	}
	return int64(le.Uint64(entry[:])), int(le.Uint32(entry[8:])), int(le.Uint32(entry[12:]))
}

func (a *aside) write(n uint64, value []byte) {
	offset, room, _ := a.entry(n)
	if room == 0 || len(value) > room {
		offset, room = a.valueBytes, len(value)+asideRoomBytes
		a.valueBytes += int64(room)
	}
	entry := le.AppendUint32(le.AppendUint32(le.AppendUint64(nil, uint64(offset)), uint32(room)), uint32(len(value)))
	_, valueErr := a.values.WriteAt(value, offset)
	_, entryErr := a.index.WriteAt(entry, int64(n*asideEntryBytes))
	fault.Must(cmp.Or(valueErr, entryErr))
	a.entries = max(a.entries, n+1)
}

func (a *aside) read(key []byte) *cache.Record {
	offset, room, length := a.entry(format.SplitPageKey(key).Number - firstPrivateID)
	value := make([]byte, length)
	if length > 0 {
		_, err := a.values.ReadAt(value, offset)
		fault.Must(err)
	}
	return cache.NewRecord(key, value, room > 0)
}
