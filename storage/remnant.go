package storage

import (
	"bytes"
	"context"

	"cairn/storage/format"
	"cairn/storage/remains"
)

// Remains is all that can be read of a store in any state, for a repair.
type Remains struct{ *remains.Store }

// Remnant is what is left of one key, and can be copied to a key of a new store.
type Remnant struct{ *remains.Key }

// ReadRemains gathers what is left of the store in options.Dir, and changes nothing there. No server may be using it. It
// needs about the data's size in workDir until Close. Notice hears of damage that is not that of a known key.
func ReadRemains(ctx context.Context, options Options, workDir string, notice func(text string)) (*Remains, error) {
	o := options.withDefaults()
	found, err := remains.Read(ctx, remains.Options{
		FS: o.FS, Dir: o.Dir, WorkDir: workDir, Databases: o.Databases, Log: o.Log,
		MemoryBytes: o.MemoryBytes, BlockCacheBytes: BlockCacheBytes(o.MemoryBytes),
	}, notice)
	if err != nil {
		return nil, err
	}
	return &Remains{found}, nil
}

// Keys visits what is left of each key of a database, until visit fails. The key is valid only during the call.
func (r *Remains) Keys(db int, visit func(*Remnant) error) (remains.Missing, error) {
	return r.Store.Keys(db, func(k *remains.Key) error { return visit(&Remnant{k}) })
}

// HasExpired reports whether the key's deadline has passed by a transaction's clock.
func (k *Remnant) HasExpired(tx *Tx) bool { return tx.expired(k.Header()) }

// CopyTo gives a key that does not exist the records of one that is whole or chunked, and
// reports whether there was anything to copy. Chunks that are lost read as zeros, and loose leaves are packed.
func (k *Remnant) CopyTo(to Key) bool {
	h, tx, copied := k.Header(), to.tx, false
	if h.ID != 0 {
		h.ID = tx.newID()
	}
	k.WalkPages(func(number uint64, value []byte) {
		tx.store.nextID.Store(max(tx.store.nextID.Load(), number+1)) // The copy keeps the numbers, so none may be given out again.
		page := tx.openPage(format.PageID{ID: h.ID, Number: number})
		page.absent, copied = true, true
		tx.put(page, nil, value)
		tx.spillIfLarge()
	})
	if !copied && !k.IsWhole {
		return false
	}
	h, body := withoutLoose(h, bytes.Clone(k.Body()))
	place(to, h, body)
	return true
}

// Replace gives a key that does not exist the value of a draft, and the remnant's deadline.
func (k *Remnant) Replace(to, draft Key) {
	h := draft.header()
	h.Deadline, h.Filed = k.Header().Deadline, earliest(h.Filed, k.Header().Filed)
	place(to, h, draft.body())
	draft.vacate("")
}

// place takes any name, also one that is too long for a new key.
func place(to Key, h format.RootHeader, body []byte) {
	var room [format.MaxRootHeaderBytes]byte
	to.account(format.RootHeader{}, h)
	to.tx.put(to.root, h.Encode(&room), body)
}
