package stream

import (
	"encoding/binary"
	"iter"

	"cairn/storage/tree"
)

// Pending is an entry that a group has delivered, and that awaits its acknowledgement.
type Pending struct {
	ID ID
	// Owner is 0 for an entry that was given back. Its DeliveredAt is then 0 too.
	Owner       ConsumerNumber
	DeliveredAt int64
	Deliveries  int64
	// ticket orders entries of the same time.
	ticket uint64
}

func decodePending(id ID, value []byte) Pending {
	r := uvarints{data: value}
	return Pending{id, ConsumerNumber(r.next()), r.int(), r.int(), r.next()}
}

func (p Pending) encode(room *stackRoom) []byte {
	return appendUvarints(room[:0], uint64(p.Owner), uint64(p.DeliveredAt), uint64(p.Deliveries), p.ticket)
}

// Idle is the time since the last delivery.
func (p Pending) Idle(now int64) int64 { return max(0, now-p.DeliveredAt) }

// Rested reports whether the entry may be claimed by one who asks for a least idle time.
func (p Pending) Rested(now, minIdle int64) bool { return p.Owner == 0 || p.Idle(now) >= minIdle }

func (g *Group) pendingKey(room *stackRoom, id ID) []byte { return id.appendKey(g.prefix(room)) }

func (g *Group) ownedKey(room *stackRoom, p Pending) []byte {
	return p.ID.appendKey(g.ownerPrefix(room, p.Owner))
}

// queueKey sorts entries that were given back first, and the others by their time.
func (g *Group) queueKey(room *stackRoom, p Pending) []byte {
	at := uint64(p.DeliveredAt) + min(1, uint64(p.Owner))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(g.prefix(room), at), p.ticket)
}

// Pending finds a pending entry.
func (g *Group) Pending(id ID) (Pending, bool) {
	var room stackRoom
	value, found := g.tree(pendingTree).Get(g.pendingKey(&room, id))
	return decodePending(id, value), found
}

// SetPending adds or replaces a pending entry, as the last of those with its time.
func (g *Group) SetPending(p Pending) {
	g.tickets++
	p.ticket = g.tickets
	var room, valueRoom stackRoom
	key := g.pendingKey(&room, p.ID)
	value := p.encode(&valueRoom)
	var cursor tree.Cursor
	if cursor.Seek(g.tree(pendingTree), key) {
		old := decodePending(p.ID, cursor.Value())
		cursor.Set(value)
		g.unlist(old)
	} else {
		cursor.Insert(key, value)
	}
	g.tree(ownedTree).Put(g.ownedKey(&room, p), nil)
	if g.queued {
		g.enqueue(p)
	}
}

func (g *Group) enqueue(p Pending) {
	var key, value stackRoom
	g.tree(queueTree).Put(g.queueKey(&key, p), p.ID.appendKey(value[:0]))
}

func (g *Group) unlist(p Pending) {
	var room stackRoom
	g.tree(ownedTree).Delete(g.ownedKey(&room, p))
	if g.queued {
		g.tree(queueTree).Delete(g.queueKey(&room, p))
	}
}

// Acknowledge takes an entry off the pending list, and reports whether it was there.
func (g *Group) Acknowledge(id ID) bool {
	var room stackRoom
	var cursor tree.Cursor
	if !cursor.Seek(g.tree(pendingTree), g.pendingKey(&room, id)) {
		return false
	}
	p := decodePending(id, cursor.Value())
	cursor.Remove()
	g.unlist(p)
	return true
}

// PendingCount is the number of pending entries.
func (g *Group) PendingCount() int {
	var room stackRoom
	return countPrefix(g.tree(pendingTree), g.prefix(&room))
}

// PendingBounds returns the first and the last pending ID, of which there must be some.
func (g *Group) PendingBounds() (first, last ID) {
	var room stackRoom
	table := g.tree(pendingTree)
	rank, n := prefixRun(table, g.prefix(&room))
	return trailingID(table.At(rank).Key), trailingID(table.At(rank + n - 1).Key)
}

// OwnedCount is the number of pending entries that a consumer has, or that nobody has.
func (g *Group) OwnedCount(owner ConsumerNumber) int {
	var room stackRoom
	return countPrefix(g.tree(ownedTree), g.ownerPrefix(&room, owner))
}

// PendingFrom yields the pending entries from an ID on. The stream may change meanwhile.
func (g *Group) PendingFrom(from ID) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		var room stackRoom
		walkIDs(g.tree(pendingTree), g.prefix(&room), from, func(id ID, value []byte) bool {
			return yield(decodePending(id, value))
		})
	}
}

// OwnedFrom is like PendingFrom, for the entries of one consumer or of nobody.
func (g *Group) OwnedFrom(owner ConsumerNumber, from ID) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		var room stackRoom
		walkIDs(g.tree(ownedTree), g.ownerPrefix(&room, owner), from, func(id ID, _ []byte) bool {
			p, _ := g.Pending(id)
			return yield(p)
		})
	}
}

// walkIDs visits the keys that are prefix and an ID. It seeks each anew, so visit may write.
func walkIDs(table tree.Tree, prefix []byte, from ID, visit func(id ID, value []byte) bool) {
	for more := true; more; {
		entry, found := firstUnder(table, prefix, from.appendKey(prefix))
		if !found {
			return
		}
		id := trailingID(entry.Key)
		from, more = id.Next()
		more = visit(id, entry.Value()) && more
	}
}

// Queue yields the pending entries that were given back, in that order, and then
// the others, longest idle first. The stream may change meanwhile: the walk ends
// at an entry that was set after it began. The group must be saved afterwards.
func (g *Group) Queue(yield func(Pending) bool) {
	var prefixRoom, room stackRoom
	prefix, lastTicket := g.prefix(&prefixRoom), g.tickets
	if !g.queued {
		for p := range g.PendingFrom(ID{}) {
			g.enqueue(p)
		}
		g.queued = true
	}
	for from := prefix; ; {
		entry, found := firstUnder(g.tree(queueTree), prefix, from)
		if !found {
			return
		}
		p, _ := g.Pending(trailingID(entry.Value()))
		if p.ticket > lastTicket || !yield(p) {
			return
		}
		from = append(g.queueKey(&room, p), 0)
	}
}
