package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

// leaderQuestion has one of Report, Change and Spread.
type leaderQuestion struct {
	Report *report `json:",omitempty"`
	Change *change `json:",omitempty"`
	// Spread asks for an answer once the working nodes have applied that version.
	Spread uint64 `json:",omitempty"`
	// Relayed is set by a node that passes the question on, which happens once.
	Relayed bool `json:",omitempty"`
}

// report is a node's sign of life. The leader holds its answer until the map changes, or the next is due.
type report struct {
	Seat       string
	Generation int64
	Version    uint64
	Position   uint64
	// Unanswered tells of a node that is heard but does not hear.
	Unanswered time.Duration
	Damaged    bool `json:",omitempty"`
}

type leaderAnswer struct {
	Leader    string
	Map       *Map              `json:",omitempty"`
	Refusal   Refusal           `json:",omitempty"`
	Voters    []string          `json:",omitempty"`
	Positions map[string]uint64 `json:",omitempty"`
}

// offer brings a node a committed map that it has not asked for.
type offer struct {
	Map    *Map   `json:",omitempty"`
	Leader string `json:",omitempty"` // Set if the leader sends it.
}

var (
	leaderCall = procedure[leaderQuestion, leaderAnswer]{path: "/leader"}
	offerCall  = procedure[offer, nothing]{path: "/offer"}
)

// ErrNoQuorum is the failure of a change that may still take effect.
var ErrNoQuorum = errors.New("The cluster's voters did not confirm the change in time") //nolint:staticcheck // It is a reply.

// contact is the node through which this one reaches the leader: the leader itself, if it can.
type contact struct {
	id     string
	ctx    context.Context // Ends when the node turns to another.
	cancel context.CancelFunc
	// shunned is a leader that could not be reached directly.
	shunned sighting
	failure error // Why the leader is not being reached.
}

// turnTo needs n.mu.
func (n *Node) turnTo(id string) {
	if n.contact.cancel != nil {
		n.contact.cancel()
	}
	n.contact.id = id
	n.contact.ctx, n.contact.cancel = context.WithCancel(n.ctx)
}

// askOnce puts a question to the leader. If that fails, the next one goes another way.
func (n *Node) askOnce(ctx context.Context, question leaderQuestion, timeout time.Duration) (leaderAnswer, error) {
	n.mu.Lock()
	via := n.contact
	n.mu.Unlock()
	attempt, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(via.ctx, cancel)()
	answer, err := leaderCall.call(attempt, n, n.peer(via.id), question)

	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil {
		n.contact.failure = nil
	}
	switch shunned := n.contact.shunned; {
	case via.ctx.Err() != nil || ctx.Err() != nil:
	case err != nil:
		if !errors.Is(n.contact.failure, errDenied) { // It says more than any failure that follows from it.
			n.contact.failure = err
		}
		if via.id == n.leader {
			n.contact.shunned = sighting{via.id, time.Now()}
		}
		n.turnTo(n.anyMemberBut(via.id))
	case answer.Leader != via.id && (answer.Leader != shunned.id || time.Since(shunned.at) > 5*n.timing().node):
		n.leader = answer.Leader
		n.turnTo(answer.Leader)
	default:
		n.leader = answer.Leader
	}
	return answer, err
}

// anyMemberBut favours voters, who know the leader first. It needs n.mu.
func (n *Node) anyMemberBut(tried string) string {
	candidates := slices.Clone(n.voters)
	if len(candidates) < 2 || rand.N(4) == 0 {
		for id := range n.current.Members {
			candidates = append(candidates, id)
		}
	}
	if candidates = slices.DeleteFunc(candidates, func(id string) bool { return id == tried }); len(candidates) == 0 {
		return n.id
	}
	return candidates[rand.N(len(candidates))]
}

// propose returns the map after a change, or the one that refused it. The node does not adopt it.
func (n *Node) propose(ctx context.Context, c change) (*Map, error) {
	c.Nonce = rand.Uint64()
	answer, err := n.ask(ctx, leaderQuestion{Change: &c})
	if err == nil && answer.Refusal != "" {
		err = answer.Refusal
	}
	return answer.Map, err
}

// ask repeats a question until the leader answers with a map or a refusal.
func (n *Node) ask(ctx context.Context, question leaderQuestion) (leaderAnswer, error) {
	for {
		answer, err := n.askOnce(ctx, question, 2*time.Second+n.timing().patience)
		switch {
		case err == nil && (answer.Refusal != "" || answer.Map != nil):
			return answer, nil
		case !sleep(ctx, retryPause):
			return leaderAnswer{}, ErrNoQuorum
		}
	}
}

// commit makes a change, and applies it here.
func (n *Node) commit(ctx context.Context, c change) error {
	m, err := n.propose(ctx, c)
	n.adopt(m)
	return err
}

// spread gives the other working nodes a moment to apply what this one has.
func (n *Node) spread(ctx context.Context) {
	if view := n.View(); len(view.Members) > 1 {
		_, _ = n.askOnce(ctx, leaderQuestion{Spread: view.Version}, 3*n.timing().patience) // The change stands either way.
	}
}

// follow reports to the leader and adopts its maps, until the node stops.
func (n *Node) follow() {
	n.greet()
	for failures := 0; n.ctx.Err() == nil; {
		t := n.timing()
		if n.reportOnce(t) {
			failures = 0
		} else {
			failures++
			n.rest(min(time.Duration(failures)*retryPause, t.report))
		}
	}
}

// rest ends early when a leader makes itself known.
func (n *Node) rest(duration time.Duration) {
	n.mu.Lock()
	ctx := n.contact.ctx
	n.mu.Unlock()
	sleep(ctx, duration)
}

// greet tells the cluster of this start. The map from the file may be stale in any way, so nothing is served before.
func (n *Node) greet() {
	for n.ctx.Err() == nil {
		err := n.greetOnce()
		if err == nil {
			n.advanceStamp()
			n.update(func() { n.greeted, n.cutOff, n.answered = true, false, time.Now() })
			return
		}
		if !isRefusal(err) { // A node that was forgotten has said so.
			n.warnOfContact("waiting for a majority of the cluster's voters")
		}
		n.rest(time.Second)
	}
}

func (n *Node) greetOnce() error {
	ctx, cancel := context.WithTimeout(n.ctx, 2*n.timing().vacancy)
	defer cancel()
	if n.isRejoining() {
		if err := n.rejoin(ctx); err != nil {
			return err
		}
	}
	saved := n.View()
	m, err := n.propose(ctx, change{Kind: restart, Node: saved.Self.ID, Profile: new(n.profile()), LostData: n.lostData})
	if n.adopt(m); err == nil && n.View().Map == saved.Map && !n.View().expelled {
		return n.replaceWrongMap(m)
	}
	return err
}

// replaceWrongMap is for a saved map that claims to be no older than the leader's, as damage to a file of format 1 can make it.
func (n *Node) replaceWrongMap(m *Map) error {
	n.regrouping.Lock()
	defer n.regrouping.Unlock()
	view := n.View()
	if self := m.Members[view.Self.ID]; self == nil || self.Seat != view.Self.Seat || m.groupName() != view.groupName() {
		return ErrNoQuorum // The answer is from voters that have been replaced.
	}
	n.update(func() { n.current = m })
	n.warnUnlessSaved(n.saveMap(m))
	return nil
}

func (n *Node) reportOnce(t timing) bool {
	view, asked := n.View(), time.Now()
	n.mu.Lock()
	own := report{view.Self.Seat, view.Generation, view.Version, 0, time.Since(n.answered), n.isDamaged()}
	n.mu.Unlock()
	own.Position = uint64(n.options.Store.LogEnd())
	answer, err := n.askOnce(n.ctx, leaderQuestion{Report: &own}, t.report+t.patience)
	if err != nil {
		return false
	}
	n.adopt(answer.Map)
	n.mu.Lock()
	wasCutOff, expelled := n.cutOff, n.expelled
	timely := time.Since(asked) < t.node+electionAllowance // It is not, if the process was suspended.
	if n.voters, n.positions = answer.Voters, answer.Positions; timely {
		n.answered = time.Now()
	}
	n.mu.Unlock()
	if wasCutOff && timely {
		n.update(func() { n.cutOff = false })
	}
	return !expelled && n.correctOwnEntry(t) == nil
}

// correctOwnEntry tells the map what only this node knows about itself.
func (n *Node) correctOwnEntry(t timing) error {
	ctx, cancel := context.WithTimeout(n.ctx, t.patience)
	defer cancel()
	view := n.View()
	if profile := n.profile(); profile != view.Self.Profile {
		return n.commit(ctx, change{Kind: describe, Node: view.Self.ID, Profile: &profile})
	}
	if view.Self.LacksData && !n.isDamaged() && n.replicator.Follows(view.Shard().Epoch) {
		return n.commit(ctx, view.fenced(change{Kind: copied}))
	}
	return nil
}

// watchContact makes the view stale when the leader has not answered for too long.
func (n *Node) watchContact() {
	for sleep(n.ctx, n.timing().report) {
		isDue := func() bool { return !n.cutOff && time.Since(n.answered) > n.timing().node+electionAllowance }
		n.mu.Lock()
		due := isDue()
		n.mu.Unlock()
		if due {
			n.warnOfContact("this node is cut off from the cluster's voters")
			n.update(func() { n.cutOff = n.cutOff || isDue() })
		}
	}
}

func (n *Node) warnOfContact(message string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.log.Warn(message, "cause", n.contact.failure)
}

func (n *Node) takeOffer(_ context.Context, o offer) (nothing, error) {
	n.adopt(o.Map)
	view := n.View()
	if o.Map == nil || o.Map.Cluster != view.Cluster || o.Map.isNewerThan(view.Map) {
		return nothing{}, errors.New("the map was not adopted")
	}
	if o.Leader != "" && o.Map.Generation == view.Generation {
		n.meetLeader(o.Leader)
	}
	return nothing{}, nil
}

func (n *Node) meetLeader(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if id != n.leader || id == n.id && n.contact.id != id {
		n.leader = id
		n.turnTo(id)
	}
}

// deliverMap reports whether a node has confirmed that it has m, or a newer map.
func (n *Node) deliverMap(ctx context.Context, id string, m *Map) bool {
	_, err := offerCall.call(ctx, n, n.peer(id), offer{Map: m})
	return err == nil
}

// passOn makes a change by which this node gives something to another. That one
// must learn first, or the two would send clients back and forth.
func (n *Node) passOn(ctx context.Context, heir string, c change) (*Map, error) {
	resume := n.delayViews()
	m, err := n.propose(ctx, c)
	if err == nil {
		brief, cancel := context.WithTimeout(ctx, n.timing().patience)
		defer cancel()
		n.deliverMap(brief, heir, m) // Otherwise it hears from the leader.
	}
	resume()
	n.adopt(m)
	return m, err
}
