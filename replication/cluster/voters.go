package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	maxVoters = 7
	// maxWithOneVoter is the most members that a cluster with one voter has.
	maxWithOneVoter = 2
)

func (g *group) votingSeats() (seats []string) {
	for _, server := range g.raft.GetConfiguration().Configuration().Servers {
		seats = append(seats, string(server.ID))
	}
	return seats
}

func (g *group) votes(seat string) bool { return slices.Contains(g.votingSeats(), seat) }

// tendVoters brings Raft's voters in line with the map, one at a time.
func (o *office) tendVoters() {
	for {
		m, changed := o.machine.get()
		seats := o.votingSeats()
		ids := make([]string, len(seats))
		for i, seat := range seats {
			ids[i] = holderOf(seat)
		}
		o.mu.Lock()
		o.voters = ids
		o.mu.Unlock()
		if future := o.nextVoterChange(m, seats); future != nil && settle(o.ctx, future) == nil {
			continue
		}
		select {
		case <-changed:
		case <-time.After(o.node.timing().report):
		case <-o.ctx.Done():
			return
		}
	}
}

func (o *office) nextVoterChange(m *Map, seats []string) raft.Future {
	signs, t := o.signs(m), o.node.timing()
	isAlive := func(seat string) bool { return signs[holderOf(seat)].isAlive(t.report + t.patience) }
	wanted := chooseVoters(m, seats, o.seat)
	for _, seat := range wanted {
		if slices.Contains(seats, seat) {
			continue
		}
		if isAlive(seat) {
			return o.raft.AddVoter(raft.ServerID(seat), raft.ServerAddress(seat), 0, t.election)
		}
		if !m.Members[holderOf(seat)].Failed {
			return nil // It has yet to report, or to fail.
		}
	}
	for _, seat := range seats {
		if !slices.Contains(wanted, seat) && seat != o.seat {
			return o.raft.RemoveServer(raft.ServerID(seat), 0, t.election)
		}
	}
	// A leader that has been forgotten goes last, and the others hold an election. Raft's
	// transfer of leadership is quicker, but never succeeds while its target is a candidate.
	if !slices.Contains(wanted, o.seat) && len(seats) > 1 {
		return o.raft.RemoveServer(raft.ServerID(o.seat), 0, t.election)
	}
	return nil
}

// chooseVoters picks an odd number of seats: working nodes first, and as few from any one shard as can be.
func chooseVoters(m *Map, seats []string, leader string) (chosen []string) {
	first := func(a, b bool) int {
		if a == b {
			return 0
		} else if a {
			return -1
		}
		return 1
	}
	voting := func(a, b *Member) int { return first(slices.Contains(seats, a.Seat), slices.Contains(seats, b.Seat)) }
	members := m.SortedMembers()
	slices.SortStableFunc(members, func(a, b *Member) int {
		return cmp.Or(first(a.Seat == leader, b.Seat == leader), first(!a.Failed, !b.Failed), first(m.PrimaryOf(a) == a, m.PrimaryOf(b) == b), voting(a, b))
	})
	rank, taken := map[*Member]int{}, map[string]int{}
	for _, member := range members {
		rank[member] = taken[member.Shard]
		taken[member.Shard]++
	}
	slices.SortStableFunc(members, func(a, b *Member) int {
		if a.Failed && b.Failed {
			return voting(a, b) // One that has failed cannot be added.
		}
		return cmp.Or(first(a.Seat == leader, b.Seat == leader), first(!a.Failed, !b.Failed), rank[a]-rank[b],
			first(len(m.ShardOf(a).Slots) > 0, len(m.ShardOf(b).Slots) > 0), voting(a, b))
	})
	for _, member := range members[:(min(len(members), maxVoters)-1)|1] {
		chosen = append(chosen, member.Seat)
	}
	return chosen
}
