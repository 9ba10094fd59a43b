package cluster

import (
	"slices"
	"time"
)

// orphanDelay lets a failover settle before a replica is moved.
const orphanDelay = 5 * time.Second

// sign is what the leader has heard from a member.
type sign struct {
	silence           time.Duration
	reported          bool // To this leader, and since the member's start.
	damaged           bool
	version, position uint64
}

func (s sign) isAlive(within time.Duration) bool { return s.reported && s.silence < within }

// planner makes the leader's decisions. None of them can lose a write: the map's rules see to that.
type planner struct {
	orphanedSince map[string]time.Time // By shard.
}

// next returns the most urgent change.
func (p *planner) next(m *Map, signs map[string]sign, timeout time.Duration, now time.Time) (change, bool) {
	members := m.SortedMembers()
	isSilent := func(member *Member) bool { return signs[member.ID].silence > timeout }
	for _, member := range members {
		if member.Failed && signs[member.ID].isAlive(timeout/2) {
			return change{Kind: revive, Node: member.ID}, true
		}
		if !member.Failed && isSilent(member) && m.PrimaryOf(member) != member {
			return change{Kind: fail, Node: member.ID}, true
		}
	}
	for _, member := range members {
		shard := m.ShardOf(member)
		if shard.Primary != member.ID || !isSilent(member) && !member.LacksData {
			continue
		}
		switch successor := chooseSuccessor(m, shard, signs, timeout); {
		case successor != "" && isSilent(member):
			return change{Kind: failOver, Node: successor, Epoch: shard.Epoch}, true
		case successor != "":
			return change{Kind: promote, Node: successor, Epoch: shard.Epoch}, true
		case isSilent(member) && !member.Failed:
			return change{Kind: fail, Node: member.ID}, true
		}
	}
	return p.nextMove(m, now)
}

// chooseSuccessor prefers the replica with the most log, which the others can follow without a full copy.
func chooseSuccessor(m *Map, shard *Shard, signs map[string]sign, timeout time.Duration) (best string) {
	for _, id := range shard.InSync {
		member := m.Members[id]
		if !member.Failed && !member.NoFailover && !signs[id].damaged && signs[id].isAlive(timeout/2) && (best == "" || signs[id].position > signs[best].position) {
			best = id
		}
	}
	return best
}

// nextMove gives a spare replica to a primary that has lost all of its own.
func (p *planner) nextMove(m *Map, now time.Time) (change, bool) {
	accompanied := map[string]bool{}
	for _, member := range m.Members {
		accompanied[member.Shard] = accompanied[member.Shard] || !member.Failed && m.PrimaryOf(member) != member
	}
	before := p.orphanedSince
	p.orphanedSince = map[string]time.Time{}
	var due *Shard
	for id, shard := range m.Shards {
		if accompanied[id] || !shard.HadReplicas || len(shard.Slots) == 0 || !m.IsServed(shard) {
			continue
		}
		if p.orphanedSince[id] = before[id]; before[id].IsZero() {
			p.orphanedSince[id] = now
		} else if now.Sub(before[id]) >= orphanDelay {
			due = shard
		}
	}
	if due == nil {
		return change{}, false
	}
	spare := chooseSpare(m)
	return change{Kind: replicate, Node: spare, Other: due.Primary}, spare != ""
}

// chooseSpare takes from the shard that has the most working replicas in sync.
func chooseSpare(m *Map) (spare string) {
	most := 0
	for _, shard := range m.SortedShards() {
		working := slices.DeleteFunc(slices.Clone(shard.InSync), func(id string) bool { return m.Members[id].Failed })
		for _, id := range working {
			// Taking the last one would only make another orphan.
			if member := m.Members[id]; m.IsServed(shard) && member.MayMove && len(working) > max(member.MigrationBarrier, 1, most) {
				spare, most = id, len(working)
			}
		}
	}
	return spare
}
