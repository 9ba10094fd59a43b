package cluster

const errSlotsOnReplica Refusal = "Only a master can be given slots"

func errHoldsKeys(slot int) error {
	return refusef("Can't assign hashslot %d to a different node while I still hold keys for this hash slot.", slot)
}

func (e *edit) addSlots() error {
	for _, other := range e.SortedShards() {
		if busy := e.Slots.within(other.Slots); len(busy) > 0 {
			return refusef("Slot %d is already busy", busy[0].First)
		}
		if held := e.Slots.within(other.Dropped); len(held) > 0 && other != e.shard {
			return refusef("Slot %d may still have keys on node %s", held[0].First, other.Primary)
		}
	}
	if e.shard.Primary != e.Node {
		return errSlotsOnReplica
	}
	e.shard.Dropped = e.shard.Dropped.minus(e.Slots)
	e.receive(e.shard)
	return nil
}

// receive gives the slots to a shard. Another that was importing one keeps its mark, since it may hold keys.
func (e *edit) receive(shard *Shard) {
	shard.Slots = shard.Slots.union(e.Slots)
	e.unmark(shard)
}

func (e *edit) unmark(shard *Shard) {
	for _, marks := range []map[int]string{shard.Migrating, shard.Importing} {
		for slot := range marks {
			if e.Slots.has(slot) {
				delete(marks, slot)
				shard.Revision++ // The slot may fill again, so a proposal to give it away is void.
			}
		}
	}
}

func (e *edit) dropSlots() error {
	unowned := e.Slots
	for _, shard := range e.Shards {
		if owned := shard.Slots.within(e.Slots); len(owned) > 0 {
			shard.Slots, shard.Dropped, unowned = shard.Slots.minus(owned), shard.Dropped.union(owned), unowned.minus(owned)
			shard.Revision++
			e.unmark(shard)
		}
	}
	if len(unowned) > 0 {
		return refusef("Slot %d is already unassigned", unowned[0].First)
	}
	return nil
}

// vacateSlots is a primary's word that dropped slots are empty.
func (e *edit) vacateSlots() error {
	e.shard.Dropped = e.shard.Dropped.minus(e.Slots)
	return nil
}

func (e *edit) markMigrating() error {
	if foreign := e.Slots.minus(e.shard.Slots); len(foreign) > 0 {
		return errNotOwner(foreign[0].First)
	}
	return e.mark(e.shard.Migrating)
}

func (e *edit) markImporting() error {
	if own := e.Slots.within(e.shard.Slots); len(own) > 0 {
		return errAlreadyOwner(own[0].First)
	}
	return e.mark(e.shard.Importing)
}

func errNotOwner(slot int) error     { return refusef("I'm not the owner of hash slot %d", slot) }
func errAlreadyOwner(slot int) error { return refusef("I'm already the owner of hash slot %d", slot) }

func (e *edit) mark(marks map[int]string) error {
	for slot := range e.Slots.All() {
		marks[slot] = e.other.Shard
	}
	return nil
}

func (e *edit) markStable() error {
	e.unmark(e.shard)
	return nil
}

// giveSlots is the source's word that migrating slots are durably empty.
func (e *edit) giveSlots() error {
	source, target := e.shard, e.ShardOf(e.other)
	for slot := range e.Slots.All() {
		if source.Migrating[slot] == "" || source == target {
			return errOutdated
		}
	}
	source.Slots = source.Slots.minus(e.Slots)
	e.unmark(source)
	e.receive(target)
	e.bumpConfigEpoch(target)
	switch {
	case !source.isEmpty():
	case e.node.MayMove: // As in Redis, the nodes of an emptied shard follow its last slot.
		e.merge(source, target)
	default:
		for _, replica := range e.Replicas(source) {
			if replica.MayMove {
				e.move(replica, target)
			}
		}
	}
	return nil
}
