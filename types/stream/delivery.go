package stream

import "math"

// Delivery hands a group's entries to one consumer. End must follow.
type Delivery struct {
	Group
	consumer Consumer
	now      int64
	// unechoed says that the consumer is new, and that the echo has yet to name it.
	unechoed bool
}

// DeliverTo begins a delivery, and creates the consumer if need be.
func (g *Group) DeliverTo(name []byte) Delivery {
	d := Delivery{Group: *g, now: g.Stream.Key.Tx().Now()}
	var found bool
	if d.consumer, found = d.Consumer(name); !found {
		d.consumer, d.unechoed = d.NewConsumer(name), true
	}
	d.consumer.SeenAt = d.now
	return d
}

// End saves the group and the consumer.
func (d *Delivery) End() {
	d.echoEnd()
	d.Save()
	d.SaveConsumer(d.consumer)
}

func (d *Delivery) hand(id ID, at, deliveries int64) {
	d.assign(Pending{ID: id, Owner: d.consumer.Number, DeliveredAt: at, Deliveries: deliveries})
	d.consumer.ActiveAt = d.now
}

// oneMore is the number of deliveries after another.
func (p Pending) oneMore() int64 { return min(p.Deliveries, math.MaxInt64-1) + 1 }

// New visits up to limit entries that the group has not delivered yet, and returns
// how many. If tracked, they become pending.
func (d *Delivery) New(limit int, tracked bool, visit func(Entry)) (total int) {
	// A write ends a walk of the entries, so reading and writing take turns.
	var batch [32]ID
	for total < limit {
		from, exists := d.LastID.Next()
		ids := batch[:0]
		if !exists || d.Stream.Range(from, MaxID, false, min(len(batch), limit-total), func(e Entry) {
			batch[len(ids)] = e.ID
			ids = ids[:len(ids)+1]
			visit(e)
		}) == 0 {
			break
		}
		extent := d.Stream.extent()
		for _, id := range ids {
			d.advance(id, &extent)
			if tracked {
				d.hand(id, d.now, 1)
			}
		}
		total += len(ids)
	}
	return total
}

// Again visits up to limit of the consumer's own pending entries from an ID on,
// deleted ones too, and returns how many.
func (d *Delivery) Again(from ID, limit int, visit func(Entry)) (n int) {
	for p := range d.OwnedFrom(d.consumer.Number, from) {
		entry, found := d.Stream.Get(p.ID)
		visit(entry)
		if found {
			p.DeliveredAt, p.Deliveries = d.now, p.oneMore()
			d.assign(p)
		}
		n++
		if n == limit {
			break
		}
	}
	return n
}

// Idle claims up to limit entries that have been idle for minIdle, longest first, and
// visits each with what it was before. It returns how many.
func (d *Delivery) Idle(minIdle int64, limit int, visit func(Entry, Pending)) (n int) {
	for p := range d.Queue {
		if p.Idle(d.now) < minIdle {
			break
		}
		if entry, found := d.Stream.Get(p.ID); found {
			visit(entry, p)
			d.hand(p.ID, d.now, p.oneMore())
			n++
			if n == limit {
				break
			}
		}
	}
	return n
}

// Claim is the terms on which a consumer takes over pending entries.
type Claim struct {
	MinIdle int64
	// At becomes the time of delivery.
	At int64
	// Deliveries, unless negative, becomes their number. Otherwise that grows, if Counted.
	Deliveries int64
	Counted    bool
	// Force takes an entry that is not pending.
	Force bool
}

// Claim takes over an entry, and reports whether it did. A deleted entry leaves the pending list.
func (d *Delivery) Claim(id ID, terms Claim) bool {
	if !d.Stream.Has(id) {
		d.dropDeleted(id)
		return false
	}
	p, found := d.Pending(id)
	if !found {
		p.Deliveries = 1
	}
	return (found || terms.Force) && d.take(p, terms)
}

func (d *Delivery) take(p Pending, terms Claim) bool {
	switch {
	case !p.Rested(d.now, terms.MinIdle):
		return false
	case terms.Deliveries >= 0:
		p.Deliveries = terms.Deliveries
	case terms.Counted:
		p.Deliveries = p.oneMore()
	}
	d.hand(p.ID, terms.At, p.Deliveries)
	return true
}

// ClaimFrom looks through the pending entries from an ID on, and visits those that it
// takes over. It stops when it has found limit that are claimed or deleted, or has looked
// at ten times as many. It returns where to go on, or 0-0, and how many were deleted.
func (d *Delivery) ClaimFrom(from ID, limit int64, terms Claim, visit func(ID)) (next ID, deleted int) {
	looks := 10 * limit
	for p := range d.PendingFrom(from) {
		looks--
		if looks < 0 || limit == 0 {
			return p.ID, deleted
		}
		if !d.Stream.Has(p.ID) {
			deleted++
			limit--
		} else if d.take(p, terms) {
			visit(p.ID)
			limit--
		}
	}
	return ID{}, deleted
}

// DropDeleted takes the first n deleted entries from an ID on off the pending list, and visits them.
func (g *Group) DropDeleted(from ID, n int, visit func(ID)) {
	for p := range g.PendingFrom(from) {
		if n == 0 {
			return
		}
		if !g.Stream.Has(p.ID) {
			g.dropDeleted(p.ID)
			visit(p.ID)
			n--
		}
	}
}

// GiveBack leaves a pending entry to whoever claims it next, and reports whether it
// did. With force, the entry need not be pending. Recount gives its new number of deliveries.
func (g *Group) GiveBack(id ID, force bool, recount func(deliveries int64) int64) bool {
	p, found := g.Pending(id)
	if found = found || force && g.Stream.Has(id); found {
		g.SetPending(Pending{ID: id, Deliveries: recount(p.Deliveries)})
	}
	return found
}
