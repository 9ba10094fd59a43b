package storage

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2/vfs"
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
	paths         [2]string
	values, index vfs.File
	valueBytes    int64
	entries       uint64
}

func (tx *Tx) newPrivateID() uint64 {
	tx.large.privateIDs++
	return firstPrivateID + tx.large.privateIDs - 1
}

func isPrivatePage(key []byte) bool {
	return key[0] == tagPage && splitPageKey(key).number >= firstPrivateID
}

// spillAside is spill for a reader.
func (tx *Tx) spillAside() {
	a := tx.openAside()
	for _, e := range tx.overlay.detach(tx.mark.entries) {
		if !e.written || !isPrivatePage(e.key) {
			tx.overlay.push(e)
			continue
		}
		if e.written = false; e.exists {
			a.write(splitPageKey(e.key).number-firstPrivateID, e.value)
		}
	}
	tx.forgetSpilled()
	tx.large.pageBytes, tx.large.keptBytes = 0, len(tx.ops)-tx.mark.ops
}

func (tx *Tx) openAside() *aside {
	if tx.large.aside == nil {
		s := tx.store
		a := &aside{paths: [2]string{s.scratchPath("draft"), s.scratchPath("draft-index")}}
		tx.large.aside = a
		var err error
		a.values, err = s.dir.fs.Create(a.paths[0], vfs.WriteCategoryUnspecified)
		must(err)
		a.index, err = s.dir.fs.Create(a.paths[1], vfs.WriteCategoryUnspecified)
		must(err)
	}
	return tx.large.aside
}

// entry gives no room for a page that has not been written.
func (a *aside) entry(n uint64) (offset int64, room, length int) {
	var entry [asideEntryBytes]byte
	if n < a.entries {
		_, err := a.index.ReadAt(entry[:], int64(n*asideEntryBytes))
		must(err)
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
	must(cmp.Or(valueErr, entryErr))
	a.entries = max(a.entries, n+1)
}

func (a *aside) read(key []byte) *record {
	offset, room, length := a.entry(splitPageKey(key).number - firstPrivateID)
	value := make([]byte, length)
	if length > 0 {
		_, err := a.values.ReadAt(value, offset)
		must(err)
	}
	return newRecord(key, value, room > 0, 0)
}

// close ignores errors: the next start empties the scratch folder.
func (a *aside) close(files FS) {
	for i, file := range []vfs.File{a.values, a.index} {
		if file != nil {
			_ = file.Close()
			_ = files.Remove(a.paths[i])
		}
	}
}
