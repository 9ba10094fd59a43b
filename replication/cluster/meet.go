package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"
)

// hello is the first question of a MEET.
type hello struct {
	// IP is the one that the operator named, and so one at which the node that is asked can be reached.
	IP string
}

// introduction describes a node to one that may not know it.
type introduction struct {
	ID       string
	Bus      string
	Map      *Map
	Expelled bool
	Standing *standing `json:",omitempty"` // Nil from an older cairn.
}

var (
	helloCall  = procedure[hello, introduction]{path: "/hello", open: true}
	inviteCall = procedure[peer, nothing]{path: "/invite", open: true}
)

const errExpelled Refusal = "A node that was forgotten needs CLUSTER RESET before it can meet another"

// Meet brings whichever of two nodes is alone into the other's cluster. As in
// Redis, a node that does not answer is no error: it is tried until the node timeout.
func (n *Node) Meet(ip string, busPort int) error {
	if !n.answering.TryRLock() {
		return ErrNoQuorum
	}
	done := make(chan error, 1)
	go func() {
		defer n.answering.RUnlock()
		ctx, cancel := context.WithTimeout(n.ctx, max(n.timing().node, commandTimeout))
		defer cancel()
		for {
			reached, err := n.meetOnce(ctx, ip, net.JoinHostPort(ip, strconv.Itoa(busPort)))
			if errors.Is(err, errDenied) {
				err = refusef("Can't meet %s: %v", ip, err)
			}
			final := err == nil || isRefusal(err) || !sleep(ctx, retryPause+rand.N(4*retryPause))
			if final && err != nil {
				n.log.Warn("meeting a node failed", "ip", ip, "port", busPort, "error", err)
			}
			if !final && reached {
				continue
			}
			if !reached && !isRefusal(err) {
				err = nil
			}
			select {
			case done <- err:
			default:
			}
			if final {
				return
			}
		}
	}()
	return <-done
}

func (n *Node) meetOnce(ctx context.Context, ip, bus string) (reached bool, err error) {
	brief, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	other, err := helloCall.call(brief, n, peer{Bus: bus}, hello{ip})
	if err != nil || other.Map == nil {
		return false, cmp.Or(err, errors.New("the answer is empty"))
	}
	own := n.introduce()
	switch alone, otherAlone := len(own.Map.Members) == 1, len(other.Map.Members) == 1; {
	case own.Expelled || other.Expelled:
		return true, errExpelled
	case other.ID == own.ID:
		return true, nil
	case other.Map.Cluster == own.Map.Cluster:
		// This is how nodes that all changed their addresses find each other again.
		n.noteAddress(other.ID, other.Bus)
		n.adopt(other.Map)
		_, err = offerCall.call(ctx, n, n.peer(other.ID), offer{Map: own.Map})
	case alone && (!otherAlone || own.ID > other.ID): // Two lone nodes agree on which of them moves.
		err = n.joinThrough(ctx, peer{other.ID, other.Map.Cluster, bus})
	case otherAlone:
		if err = n.commit(ctx, change{Kind: describe, Node: own.ID, Profile: new(n.profile())}); err == nil {
			_, err = inviteCall.call(ctx, n, peer{Bus: bus}, peer{own.ID, own.Map.Cluster, own.Bus})
		}
	default:
		return true, errTwoClusters
	}
	return true, err
}

func (n *Node) introduce() introduction {
	profile, standing := n.profile(), n.standing()
	n.mu.Lock()
	defer n.mu.Unlock()
	return introduction{n.id, profile.bus(), n.current, n.expelled, standing}
}

func (n *Node) answerHello(ctx context.Context, h hello) (introduction, error) {
	n.learnIP(h.IP)
	if view, profile := n.View(), n.profile(); len(view.Members) == 1 && view.Self.Profile != profile {
		// A node that joins this one must find its address in the map.
		if err := n.commit(ctx, change{Kind: describe, Node: view.Self.ID, Profile: &profile}); err != nil {
			return introduction{}, err
		}
	}
	return n.introduce(), nil
}

func (n *Node) acceptInvitation(ctx context.Context, host peer) (nothing, error) {
	return nothing{}, n.joinThrough(ctx, host)
}

// joinThrough moves this lone node into the cluster of host. An error that is no Refusal asks for a new look at both.
func (n *Node) joinThrough(ctx context.Context, host peer) error {
	if _, err := n.await(ctx, func(v *View) bool { return !v.Stale }); err != nil {
		return err
	}
	if err := n.moveInto(ctx, host); err != nil {
		return err
	}
	n.AwaitPromotion()
	n.spread(ctx)
	return nil
}

func (n *Node) moveInto(ctx context.Context, host peer) error {
	n.forming.Lock()
	defer n.forming.Unlock()
	g := n.group.Load()
	o := g.office.Load()
	if o == nil {
		return errNoLeader
	}
	if err := settle(ctx, g.raft.Barrier(0)); err != nil { // A change whose caller gave up may be under way.
		return err
	}
	committed, _ := g.machine.get()
	if len(committed.Members) > 1 {
		return errors.New("this node is no longer alone")
	}
	lone, id := committed.clone(), holderOf(g.seat)
	lone.Members[id].Profile = n.profile()
	attempt, cancel := context.WithTimeout(ctx, n.timing().vacancy)
	defer cancel()
	request := change{Kind: join, Nonce: rand.Uint64(), Node: id, Joiner: lone, HasKeys: n.options.Data.HasKeys()}
	answer, err := leaderCall.call(attempt, n, host, leaderQuestion{Change: &request})
	switch {
	case err != nil:
		return err
	case answer.Refusal != "":
		return answer.Refusal
	case answer.Map == nil || answer.Map.Members[id] == nil:
		return errors.New("the answer lacks this node")
	}
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	err = n.regroup(id, answer.Map, false)
	n.meetLeader(answer.Leader)
	return err
}

// Forget removes a node from the cluster.
func (n *Node) Forget(id string) error {
	switch view := n.View(); id {
	case view.Self.ID:
		return Refusal("I tried hard but I can't forget myself...")
	case view.Shard().Primary:
		return Refusal("Can't forget my master!")
	default:
		return n.command(change{Kind: forget, Node: id, Other: view.Self.ID})
	}
}

// Reset makes the node a lone primary without slots. A hard one also gives it a new id.
func (n *Node) Reset(hard bool) error {
	own := n.introduce()
	if n.isSetAside() {
		return errSetAside
	}
	if n.View().IsPrimary() && n.options.Data.HasKeys() {
		return Refusal("CLUSTER RESET can't be called with master nodes containing keys")
	}
	if len(own.Map.Members) > 1 {
		n.leave(own)
	}
	defer n.AwaitLoneStart()
	n.forming.Lock()
	defer n.forming.Unlock()
	id, configEpoch := own.ID, n.View().Shard().ConfigEpoch
	if hard {
		id, configEpoch = newID(), 0
	}
	profile := n.profile()
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	return n.regroup(id, loneMap(id, profile, configEpoch), true)
}

// leave tries to spare the cluster a failed member, and above all a vanished voter.
func (n *Node) leave(own introduction) {
	ctx, cancel := context.WithTimeout(n.ctx, n.timing().vacancy)
	defer cancel()
	if !own.Expelled {
		if err := n.commit(ctx, change{Kind: forget, Node: own.ID, Other: own.ID}); err != nil {
			n.log.Warn("the cluster still counts this node as a member", "error", err)
			return
		}
	}
	for {
		answer, err := n.askOnce(ctx, leaderQuestion{Report: &report{}}, n.timing().patience)
		if err == nil && !slices.Contains(answer.Voters, own.ID) || !sleep(ctx, retryPause) {
			return
		}
	}
}

// Recover begins a new group of voters with this node, from the newest map that it can find.
func (n *Node) Recover() error {
	ctx, cancel := context.WithTimeout(n.ctx, n.timing().vacancy)
	defer cancel()
	if n.View().expelled {
		return errExpelled
	}
	var surveying sync.WaitGroup
	surveying.Go(func() { n.survey(ctx) })
	err := n.commit(ctx, change{Kind: revive, Node: n.View().Self.ID})
	if surveying.Wait(); err == nil {
		return Refusal("The cluster has a quorum, so there is nothing to recover")
	}
	return n.beginVoters()
}

// beginVoters makes this node the only voter of a new group, which the other members join.
func (n *Node) beginVoters() error {
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	m, id := n.View().clone(), n.View().Self.ID
	// By the clock, so that the later one wins if two nodes are told to recover.
	m.Generation = max(m.Generation+1, time.Now().UnixMilli())
	m.Version += lostVersions
	m.Members[id].Seat = n.group.Load().seat
	n.log.Warn("beginning a new group of voters")
	return n.regroup(id, m, true)
}

// lostVersions keeps epochs growing, though the lost voters may have committed changes that no survivor heard of.
const lostVersions = 1 << 20
