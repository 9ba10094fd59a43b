package cluster

import (
	"maps"
	"slices"
)

const errTwoClusters Refusal = "Both nodes already belong to clusters, which cannot be merged"

// join takes in a lone node with its slots.
func (e *edit) join() error {
	if e.Joiner == nil || len(e.Joiner.Members) != 1 || e.Joiner.Members[e.Node] == nil {
		return errTwoClusters
	}
	member := *e.Joiner.Members[e.Node]
	if e.node != nil {
		// It was reset without being forgotten, or did not hear that it had joined.
		if e.node.Seat != member.Seat {
			e.node.Seat, e.LostData = member.Seat, true
		}
		e.Profile = &member.Profile
		return e.restart()
	}
	lone := e.Joiner.ShardOf(&member)
	shard := &Shard{ID: lone.ID, Primary: member.ID, Epoch: e.Version, ConfigEpoch: lone.ConfigEpoch, Slots: lone.Slots}
	if e.Shards[shard.ID] != nil {
		return Refusal("The joining node's shard id is taken: send CLUSTER RESET HARD to it")
	}
	collides := false
	for _, other := range e.SortedShards() {
		if taken := shard.Slots.within(other.Slots); len(taken) > 0 && e.HasKeys {
			return refusef("Slot %d has an owner in the cluster, and the joining node holds keys", taken[0].First)
		}
		shard.Slots = shard.Slots.minus(other.Slots).minus(other.Dropped)
		collides = collides || other.ConfigEpoch == shard.ConfigEpoch
	}
	if collides {
		shard.ConfigEpoch = e.CurrentEpoch + 1
	}
	e.CurrentEpoch = max(e.CurrentEpoch, shard.ConfigEpoch)
	e.Members[member.ID], e.Shards[shard.ID] = &member, shard
	return nil
}

// forget removes Node at the request of Other.
func (e *edit) forget() error {
	replicas := e.Replicas(e.shard)
	switch {
	case e.shard.Primary != e.Node:
		e.shard.removeInSync(e.Node)
	case len(replicas) > 0 && !e.shard.isEmpty():
		return Refusal("Can't forget a master that has slots and replicas: fail over or move its slots first")
	case len(replicas) > 0:
		e.crown(e.shard, replicas[0])
		e.shard.InSync = nil
	case len(e.shard.Slots) > 0 && !e.node.Failed && e.Other != e.Node:
		return Refusal("Can't forget a working master that has slots: move them first")
	default:
		e.removeShard(e.shard)
	}
	delete(e.Members, e.Node)
	e.Forgotten = remember(e.Forgotten, e.Node)
	return nil
}

func (m *Map) removeShard(shard *Shard) {
	delete(m.Shards, shard.ID)
	names := func(_ int, id string) bool { return id == shard.ID }
	for _, other := range m.Shards {
		maps.DeleteFunc(other.Migrating, names)
		maps.DeleteFunc(other.Importing, names)
	}
}

// restart is a node's first word after it starts. Its answer is a map that is not stale.
func (e *edit) restart() error {
	e.node.Failed = false
	if e.shard.Primary == e.Node {
		e.shard.Epoch = e.Version // What its earlier run proposed is void.
	}
	if e.LostData {
		e.node.LacksData = true
		e.shard.removeInSync(e.Node)
	}
	return e.describe()
}

func (e *edit) describe() error {
	if e.Profile != nil {
		e.node.Profile = *e.Profile
	}
	return nil
}

// readmitPrimaries lets a primary that lost its data serve, if no replica has anything better.
func (m *Map) readmitPrimaries() {
	for _, shard := range m.Shards {
		if primary := m.Members[shard.Primary]; primary != nil && primary.LacksData {
			primary.LacksData = !shard.isEmpty() && slices.ContainsFunc(m.Replicas(shard), func(r *Member) bool { return !r.LacksData })
		}
	}
}

// replicate makes Node a replica of Other.
func (e *edit) replicate() error {
	target, isPrimary := e.ShardOf(e.other), e.shard.Primary == e.Node
	switch {
	case e.node == e.other:
		return Refusal("Can't replicate myself")
	case target.Primary != e.Other:
		return Refusal("I can only replicate a master, not a replica.")
	case isPrimary && (e.HasKeys || len(e.shard.Slots)+len(e.shard.Importing) > 0):
		return Refusal("To set a master the node must be empty and without assigned slots.")
	case isPrimary:
		e.merge(e.shard, target)
	case target == e.shard:
	case !e.IsServed(e.shard) && !e.shard.isEmpty() && slices.Equal(e.shard.InSync, []string{e.Node}):
		return Refusal("My master is down and I hold the only other copy of its data")
	default:
		e.move(e.node, target)
	}
	return nil
}

// merge makes all of an empty shard's nodes replicas in another.
func (m *Map) merge(empty, target *Shard) {
	for _, member := range append(m.Replicas(empty), m.Members[empty.Primary]) {
		m.move(member, target)
	}
	m.removeShard(empty)
}

func (m *Map) move(member *Member, target *Shard) {
	m.ShardOf(member).removeInSync(member.ID)
	member.Shard, member.LacksData, target.HadReplicas = target.ID, true, true
}

func (s *Shard) removeInSync(id string) {
	s.InSync = slices.DeleteFunc(slices.Clone(s.InSync), func(other string) bool { return other == id })
	s.Revision++ // A proposal to add it may be on its way.
}

// copied is a replica's word that it has its primary's data. An asynchronous one is never added to the in-sync set.
func (e *edit) copied() error {
	if e.shard.Primary == e.Node || e.shard.Epoch != e.Epoch || e.shard.Revision != e.Revision {
		return errOutdated
	}
	e.node.LacksData = false
	return nil
}

func (e *edit) addInSync() error {
	if e.other.Shard != e.shard.ID || e.other == e.node {
		return refusef("%s is not a replica of this shard", e.Other)
	}
	e.shard.removeInSync(e.Other)
	e.shard.InSync, e.other.LacksData = append(e.shard.InSync, e.Other), false
	return nil
}

const errNotInSync Refusal = "This replica may lack acknowledged writes. CLUSTER FAILOVER TAKEOVER promotes it anyway"

// promote makes Node its shard's primary, if it holds every acknowledged write.
func (e *edit) promote() error {
	if e.shard.Epoch == e.Epoch && !e.shard.HasInSync(e.Node) {
		return errNotInSync
	}
	return e.takeOver()
}

// failOver is promote for a primary that has fallen silent. One change does
// both, so that no node sees the shard without a primary.
func (e *edit) failOver() error {
	e.PrimaryOf(e.node).Failed = true
	return e.promote()
}

func (e *edit) takeOver() error {
	if e.shard.Epoch != e.Epoch || e.shard.Primary == e.Node {
		return errOutdated
	}
	e.crown(e.shard, e.node)
	return nil
}

// crown begins an epoch. The old primary has to catch up before it is in sync again.
func (m *Map) crown(shard *Shard, successor *Member) {
	if !shard.HasInSync(successor.ID) {
		shard.InSync = nil // They hold another history than the one that now counts.
	}
	for _, id := range shard.InSync {
		if id == successor.ID || m.Members[id].Failed {
			shard.removeInSync(id)
		}
	}
	m.CurrentEpoch++
	shard.Primary, shard.Epoch, shard.ConfigEpoch, successor.LacksData = successor.ID, m.Version, m.CurrentEpoch, false
}
