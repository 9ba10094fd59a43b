package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// A node that has lost its file knows its id and its peers from the note among its data. It does
// not know what it voted for or which entries it took, so it never uses its old seat again. It asks
// for a new one, through changes that a cairn of any version applies in the same way.

// standing is a node's place in Raft.
type standing struct {
	Seat      string
	Rejoining bool
	Voters    []string // The seats, as far as its own log says.
}

func (n *Node) standing() *standing {
	g := n.group.Load()
	return &standing{g.seat, n.isRejoining(), g.votingSeats()}
}

// isRejoining reports whether the map has yet to give the node its new seat.
func (n *Node) isRejoining() bool { return n.View().Self.Seat != n.group.Load().seat }

// survey adopts the newest map that the other members have, and returns their answers by id.
func (n *Node) survey(ctx context.Context) map[string]introduction {
	var asking sync.WaitGroup
	var mu sync.Mutex
	view, answers := n.View(), map[string]introduction{}
	for id := range view.Members {
		asking.Go(func() {
			if id == view.Self.ID {
				return
			}
			if other, err := helloCall.call(ctx, n, n.peer(id), hello{}); err == nil && other.ID == id && other.Map != nil && other.Map.Cluster == view.Cluster {
				n.adopt(other.Map)
				mu.Lock()
				defer mu.Unlock()
				answers[id] = other
			}
		})
	}
	asking.Wait()
	return answers
}

// rejoin makes one attempt to get the new seat.
func (n *Node) rejoin(ctx context.Context) error {
	if err := n.checkForTwin(ctx); err != nil {
		n.options.Fatal(err)
		return err
	}
	if len(n.View().Members) <= maxWithOneVoter && n.isStranded(ctx) {
		return n.beginVoters()
	}
	answer, err := n.ask(ctx, leaderQuestion{Report: &report{}})
	if err != nil {
		return err
	}
	if n.adopt(answer.Map); n.View().expelled {
		return errExpelled
	} else if !n.isRejoining() { // An earlier attempt did not hear of its success.
		return nil
	}
	if !n.lostData {
		if err := n.keepShardServed(ctx); err != nil {
			return err
		}
	}
	self := n.View().Self
	lone := loneMap(self.ID, n.profile(), 0)
	lone.Members[self.ID].Seat = n.group.Load().seat
	return n.commit(ctx, change{Kind: join, Node: self.ID, Joiner: lone})
}

// checkForTwin keeps a copy of a node's data from taking the place of the node.
func (n *Node) checkForTwin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, n.timing().vacancy/2)
	defer cancel()
	self := n.View().Self
	if self.IP == "" {
		return nil
	}
	other, err := helloCall.call(ctx, n, peer{Bus: self.bus()}, hello{})
	if err == nil && other.ID == self.ID && (other.Standing == nil || other.Standing.Seat != n.group.Load().seat) {
		return fmt.Errorf("the data is a copy of that of the node at %s: %s", self.bus(), n.howToStartAnew())
	}
	return nil
}

// isStranded reports whether the votes that were lost were the only ones, and this node is the one to begin
// anew. Nothing is lost by that: in so small a cluster each node saves a map before it acts on it.
func (n *Node) isStranded(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, n.timing().patience)
	defer cancel()
	answers, view := n.survey(ctx), n.View()
	if len(view.Members) > maxWithOneVoter || len(answers) < len(view.Members)-1 || view.expelled || !n.isRejoining() {
		return false
	}
	for id, other := range answers {
		s := other.Standing
		if s == nil || s.Rejoining && id < view.Self.ID {
			return false
		}
		left := slices.DeleteFunc(slices.Clone(s.Voters), func(seat string) bool { return holderOf(seat) == view.Self.ID })
		if slices.Contains(left, s.Seat) && 2*len(left) > len(s.Voters) {
			return false
		}
	}
	return true
}

// keepShardServed is for a node whose data is sound. The map takes one with a new seat to lack its
// data, which does no harm if another node has every acknowledged write. If none has, the node
// declares the others to lack theirs too, and so stays the primary.
func (n *Node) keepShardServed(ctx context.Context) error {
	view := n.View()
	if shard := view.Shard(); !view.IsServed(shard) && slices.Equal(shard.InSync, []string{view.Self.ID}) && !view.Self.NoFailover {
		if err := n.promoteSelf(ctx, promote); err != nil {
			return err
		}
	}
	if view = n.View(); !view.IsPrimary() || view.Self.LacksData {
		return nil
	}
	replicas := view.replicasWithData()
	for _, replica := range replicas {
		if replica.Failed {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, n.timing().patience)
		place, err := placeCall.call(brief, n, n.peer(replica.ID), nothing{})
		if cancel(); errors.Is(err, errDamaged) {
			continue
		}
		if err != nil || !n.holds(place) || view.Shard().HasInSync(replica.ID) && !replica.NoFailover {
			return err
		}
	}
	return n.disownCopies(ctx, replicas)
}
