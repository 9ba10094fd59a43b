package storage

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
	if k.root.exists && k.root.value[1]&flagTimed != 0 && tx.expired(k.header()) {
		if tx.access == Write {
			k.remove("expired")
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
	key := le.AppendUint64([]byte{tagCount}, uint64(len(tx.overlay.entries)))
	k := Key{tx, tx.overlay.add(hashKey(key), key)}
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
func (k Key) Type() Type {
	if !k.root.exists {
		return 0
	}
	return Type(k.root.value[0])
}

// Deadline is when the key expires, in Unix milliseconds, or 0 for never.
func (k Key) Deadline() int64 { return k.header().deadline }

func (k Key) header() rootHeader {
	if !k.root.exists {
		return rootHeader{}
	}
	return decodeRootHeader(k.root.value)
}

func (k Key) body() []byte {
	if !k.root.exists {
		return nil
	}
	return k.root.value[bodyOffset(k.root.value):]
}

// Raise adds an event for the key, besides those that its writes raise.
func (k Key) Raise(event string) { k.tx.raise(k.root, event) }

// touch raises the event of the running command.
func (k Key) touch() { k.Raise(k.tx.event) }

// Create makes the key an empty value without a deadline, whatever it held.
func (k Key) Create(kind Type) {
	k.replace(rootHeader{kind: kind}, nil)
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
	k.account(k.header(), rootHeader{})
	k.tx.delete(k.root)
	k.Raise(event)
}

// replace gives the key a new root and frees what the old one had.
func (k Key) replace(h rootHeader, body []byte) {
	old := k.header()
	if old.kind == 0 {
		k.checkNewName()
		k.Raise("new")
	}
	if old.filed != 0 && old.filed <= h.filed {
		h.filed = old.filed // An early hint will do: the sweeper files it again.
	}
	k.tx.effects.replaced, k.tx.effects.replacedType = k.root, old.kind
	k.freePages()
	k.account(old, h)
	var room [maxRootHeaderBytes]byte
	k.tx.put(k.root, h.encode(&room), body)
}

// setHeader changes the header of a key that exists.
func (k Key) setHeader(h rootHeader) {
	k.account(k.header(), h)
	var room [maxRootHeaderBytes]byte
	k.tx.splice(k.root, 0, bodyOffset(k.root.value), h.encode(&room))
}

// account keeps the counts and the expiry index in step with a change of header.
func (k Key) account(from, to rootHeader) {
	before, after := from.counts(), to.counts()
	if k.root.draft || before == after && from.filed == to.filed {
		return
	}
	tx := k.tx
	namespace, name := splitRootKey(k.root.key)
	if before != after {
		tx.count(tally{namespace, slotOfRoot(k.root.key)}, Counts{after.Keys - before.Keys, after.Expiring - before.Expiring})
	}
	if from.filed == to.filed {
		return
	}
	if from.filed != 0 {
		tx.keyRoom = appendHintKey(tx.keyRoom[:0], namespace, from.filed, name)
		tx.delete(tx.overlay.open(tx.keyRoom))
	}
	if to.filed != 0 {
		tx.keyRoom = appendHintKey(tx.keyRoom[:0], namespace, to.filed, name)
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
	if h.id != 0 {
		h.id = tx.newID()
		// Page numbers count within an id, so the copy can keep them.
		for number, value := range k.pages() {
			page := tx.openPage(pageID{h.id, number})
			page.absent = true
			tx.put(page, nil, value)
			tx.spillIfLarge()
		}
	}
	to.replace(h, k.body())
	to.touch()
}

// id returns the id under which the key's pages lie, and gives it one if need be.
// That moves the root's body.
func (k Key) id() uint64 {
	h := k.header()
	if h.id == 0 {
		h.id = k.tx.newID()
		k.setHeader(h)
	}
	return h.id
}
