package storage

import (
	"cairn/storage/disk"
	"cairn/storage/format"
)

// firstPrivateID begins the ids of a reader's drafts. Each reader counts from here,
// so it takes none of the store's, which on a replica are the primary's to give.
const firstPrivateID = 1 << 63

func (tx *Tx) newPrivateID() uint64 {
	tx.large.privateIDs++
	return firstPrivateID + tx.large.privateIDs - 1
}

func isPrivatePage(key []byte) bool {
	return key[0] == format.TagPage && format.SplitPageKey(key).Number >= firstPrivateID
}

// spillAside is spill for a reader, which must not write to the log and so uses scratch files.
func (tx *Tx) spillAside() {
	a := tx.openAside()
	for _, e := range tx.overlay.detach(tx.mark.entries) {
		if !e.written || !isPrivatePage(e.key) {
			tx.overlay.push(e)
			continue
		}
		e.written = false
		if e.exists {
			a.Write(format.SplitPageKey(e.key).Number-firstPrivateID, e.value)
		}
	}
	tx.forgetSpilled()
	tx.large.pageBytes, tx.large.keptBytes = 0, len(tx.ops)-tx.mark.ops
}

func (tx *Tx) openAside() *disk.Pages {
	if tx.large.aside == nil {
		tx.large.aside = disk.NewPages(tx.newScratchFile("draft"), tx.newScratchFile("draft-index"))
	}
	return tx.large.aside
}
