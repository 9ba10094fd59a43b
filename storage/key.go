package storage

import (
	"cairn/storage/cache"
	"cairn/storage/catalog"
	"cairn/storage/format"
)

// Key is a Redis key within a transaction. It holds no state of its own, so two
// Keys for one name always agree.
type Key struct {
	tx   *Tx
	root *entry
}

// Key opens a key of the current database. An expired key does not exist.
func (tx *Tx) Key(name []byte) Key { return tx.KeyIn(tx.db, name) }

// KeyIn opens a key of any database.
func (tx *Tx) KeyIn(db int, name []byte) Key {
	tx.requireKey(name)
	tx.keyRoom = tx.store.appendRootKey(tx.keyRoom[:0], tx.namespace(db), name)
	k := Key{tx, tx.overlay.open(tx.keyRoom)}
	k.root.db = db
	tx.load(k.root)
	if k.root.exists && k.root.value[1]&format.FlagTimed != 0 && tx.expired(k.header()) {
		if tx.access == Write {
			k.remove(eventExpired)
			k.EchoExpiry()
		} else {
			k.root.assume(nil, false)
			tx.noteLapsed(db, name, nil)
		}
	}
	if tx.access == Read && k.root.exists {
		tx.hits++
	} else if tx.access == Read {
		tx.misses++
	}
	return k
}

// Draft returns a nameless key that does not exist yet, in which to build a
// result of any size. It is deleted when the step ends, unless it was moved to a real key.
func (tx *Tx) Draft() Key {
	key := le.AppendUint64([]byte{format.TagCount}, uint64(len(tx.overlay.entries)))
	k := Key{tx, tx.overlay.add(cache.Hash(key), key)}
	k.root.draft, k.root.loaded = true, true
	tx.mark.drafts = append(tx.mark.drafts, k)
	return k
}

func (tx *Tx) discardDrafts() {
	for _, draft := range tx.mark.drafts {
		draft.Delete()
	}
	tx.mark.drafts = tx.mark.drafts[:0]
}

// Release lets go of a key that was only read, so that a command can read many
// in little memory. Neither k nor another Key for its name may be used again.
func (k Key) Release() {
	o := &k.tx.overlay
	if last := len(o.entries) - 1; last >= k.tx.mark.entries && o.entries[last] == k.root && !k.root.written && !k.root.draft {
		o.truncate(last)
	}
}

// Tx is the transaction that opened the key.
func (k Key) Tx() *Tx { return k.tx }

// Exists reports whether the key holds a value.
func (k Key) Exists() bool { return k.root.exists }

// Type is 0 for a key that does not exist.
func (k Key) Type() format.Type {
	if !k.root.exists {
		return 0
	}
	return format.Type(k.root.value[0])
}

// Deadline is when the key expires, in Unix milliseconds, or 0 for never.
func (k Key) Deadline() int64 { return k.header().Deadline }

func (k Key) header() format.RootHeader {
	if !k.root.exists {
		return format.RootHeader{}
	}
	return format.DecodeRootHeader(k.root.value)
}

func (k Key) body() []byte {
	if !k.root.exists {
		return nil
	}
	return k.root.value[format.BodyOffset(k.root.value):]
}

// Raise adds an event for the key, besides those that its writes raise.
func (k Key) Raise(event string) { k.tx.raise(k.root, event) }

// touch raises the event of the running command.
func (k Key) touch() { k.Raise(k.tx.event) }

// Create makes the key an empty value without a deadline, whatever it held.
func (k Key) Create(kind format.Type) {
	k.replace(format.RootHeader{Type: kind}, nil)
	k.touch()
}

// Delete removes the key in constant time, and reports whether it existed.
func (k Key) Delete() bool {
	if !k.root.exists {
		return false
	}
	k.remove("del")
	return true
}

func (k Key) remove(event string) {
	k.freePages()
	k.vacate(event)
}

// vacate deletes the root and leaves its pages alone.
func (k Key) vacate(event string) {
	k.account(k.header(), format.RootHeader{})
	k.tx.delete(k.root)
	k.Raise(event)
}

// replace gives the key a new root and frees what the old one had.
func (k Key) replace(h format.RootHeader, body []byte) {
	old := k.header()
	if old.Type == 0 {
		k.checkNewName()
		k.Raise("new")
	}
	if old.Filed > 0 && old.Filed <= h.Filed {
		h.Filed = old.Filed // An early hint will do: the sweeper files it again.
	}
	k.tx.effects.replaced, k.tx.effects.replacedType = k.root, old.Type
	k.freePages()
	k.account(old, h)
	var room [format.MaxRootHeaderBytes]byte
	k.tx.put(k.root, h.Encode(&room), body)
}

// setHeader changes the header of a key that exists.
func (k Key) setHeader(h format.RootHeader) {
	k.account(k.header(), h)
	var room [format.MaxRootHeaderBytes]byte
	k.tx.splice(k.root, 0, format.BodyOffset(k.root.value), h.Encode(&room))
}

// account keeps the counts and the expiry index in step with a change of header.
func (k Key) account(from, to format.RootHeader) {
	before, after := from.Counts(), to.Counts()
	if k.root.draft || before == after && from.Filed == to.Filed {
		return
	}
	tx := k.tx
	namespace, name := format.SplitRootKey(k.root.key)
	if before != after {
		tx.count(catalog.Tally{Namespace: namespace, Slot: format.SlotOfRoot(k.root.key)}, format.Counts{Keys: after.Keys - before.Keys, Expiring: after.Expiring - before.Expiring})
	}
	if from.Filed == to.Filed {
		return
	}
	if from.Filed != 0 {
		tx.keyRoom = format.AppendHintKey(tx.keyRoom[:0], namespace, from.Filed, name)
		tx.delete(tx.overlay.open(tx.keyRoom))
	}
	if to.Filed != 0 {
		tx.keyRoom = format.AppendHintKey(tx.keyRoom[:0], namespace, to.Filed, name)
		hint := tx.overlay.open(tx.keyRoom)
		hint.absent = hint.absent || !hint.written // A key has no hint but the one in its root.
		tx.put(hint, nil, nil)
	}
}

// MoveTo gives the value and deadline of a key that exists to another, in
// constant time. It raises departure for k, and the command's event for to.
func (k Key) MoveTo(to Key, departure string) {
	to.replace(k.header(), k.body())
	k.vacate(departure)
	to.touch()
}

// CopyTo gives a copy of the value and deadline of a key that exists to another.
func (k Key) CopyTo(to Key) {
	h, tx := k.header(), k.tx
	if h.ID != 0 {
		h.ID = tx.newID()
		// Page numbers count within an id, so the copy can keep them.
		for p := range k.parts {
			if h.Flags&format.FlagLoose != 0 { // Only pages can be written ahead.
				p.content = p.packed()
			}
			page := tx.openPage(format.PageID{ID: h.ID, Number: p.number})
			page.absent = true
			tx.put(page, nil, p.content)
			tx.spillIfLarge()
		}
	}
	to.replace(withoutLoose(h, k.body()))
	to.touch()
}

// id returns the id under which the key's pages lie, and gives it one if need be.
// That moves the root's body.
func (k Key) id() uint64 {
	h := k.header()
	if h.ID == 0 {
		h.ID = k.tx.newID()
		k.setHeader(h)
	}
	return h.ID
}
