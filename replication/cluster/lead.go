package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// office is one term of this node as the leader.
type office struct {
	*group
	term uint64
	ctx  context.Context

	mu      sync.Mutex
	watched map[string]*watched // By seat.
	voters  []string
	reports latest[nothing] // Signals each report of a new version.
}

// watched is what the leader knows of a member.
type watched struct {
	report
	reported bool
	heard    time.Time
	nudged   time.Time
}

var errNoLeader = errors.New("no leader is known")

func (g *group) leadWhenElected() {
	resign := func() {}
	for {
		select {
		case <-g.ctx.Done():
			resign()
			return
		case elected := <-g.raft.LeaderCh():
			if resign(); elected {
				resign = g.takeOffice()
			}
		}
	}
}

func (g *group) takeOffice() (resign func()) {
	ctx, cancel := context.WithCancel(g.ctx)
	o := &office{group: g, term: g.raft.CurrentTerm(), ctx: ctx, watched: map[string]*watched{}}
	g.leading.Go(func() {
		// After the barrier the machine has all that earlier leaders committed.
		if settle(ctx, g.raft.Barrier(0)) != nil {
			return
		}
		m, _ := g.machine.get()
		o.begin(m)
		g.office.Store(o)
		defer g.office.CompareAndSwap(o, nil)
		if len(m.Members) > 1 {
			g.node.log.Info("this node now leads the cluster's voters")
		}
		g.leading.Go(o.tendVoters)
		o.watch()
	})
	return cancel
}

// settle waits for Raft, which leaves some futures unanswered when it shuts down.
func settle(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// begin gives the members time to find the new leader. The silence of the old one counts from its last word.
func (o *office) begin(m *Map) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.lastLeader.Load()
	for id, member := range m.Members {
		w := o.watching(member.Seat)
		if w.heard = time.Now().Add(o.node.timing().patience); last != nil && last.id == id {
			w.heard = last.at
		}
	}
}

// watching needs o.mu.
func (o *office) watching(seat string) *watched {
	if o.watched[seat] == nil {
		o.watched[seat] = &watched{heard: time.Now()}
	}
	return o.watched[seat]
}

// answerAsLeader passes the question on if this node does not lead.
func (n *Node) answerAsLeader(ctx context.Context, question leaderQuestion) (leaderAnswer, error) {
	g := n.group.Load()
	if o := g.office.Load(); o != nil && o.ctx.Err() == nil {
		return o.answer(ctx, question)
	}
	_, seat := g.raft.LeaderWithID()
	leader := holderOf(string(seat))
	if leader == "" {
		n.mu.Lock()
		if n.contact.id == n.leader {
			leader = n.leader
		}
		n.mu.Unlock()
	}
	if question.Relayed || leader == "" || leader == holderOf(g.seat) {
		return leaderAnswer{}, errNoLeader
	}
	question.Relayed = true
	return leaderCall.call(ctx, n, n.peer(leader), question)
}

func (o *office) answer(ctx context.Context, question leaderQuestion) (answer leaderAnswer, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.ctx, cancel)()
	switch {
	case question.Report != nil:
		answer, err = o.answerReport(ctx, *question.Report)
	case question.Change != nil:
		answer.Map, err = o.apply(ctx, *question.Change)
		if refusal, refused := errors.AsType[Refusal](err); refused {
			answer.Refusal, err = refusal, nil
		}
	default:
		o.awaitSpread(ctx, question.Spread)
	}
	answer.Leader = holderOf(o.seat)
	return answer, err
}

func (o *office) apply(ctx context.Context, c change) (*Map, error) {
	if !o.node.forming.TryRLock() {
		return nil, errors.New("this node is joining another cluster")
	}
	defer o.node.forming.RUnlock()
	entry, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	if m, _ := o.machine.get(); c.Kind == restart && m.Members[c.Node] != nil {
		o.mu.Lock()
		o.watched[m.Members[c.Node].Seat] = &watched{heard: time.Now()} // What its earlier run reported is void.
		o.mu.Unlock()
	}
	future := o.raft.Apply(entry, o.node.timing().election)
	if err := settle(ctx, future); err != nil {
		return nil, err
	}
	result := future.Response().(outcome)
	return result.m, result.err
}

// decide makes one of the leader's own changes. If it fails, the next round decides anew.
func (o *office) decide(c change) {
	c.Nonce = rand.Uint64()
	if _, err := o.apply(o.ctx, c); err != nil {
		o.node.log.Debug("a decision of the leader failed", "kind", c.Kind, "node", c.Node, "error", err)
	}
}

func (o *office) answerReport(ctx context.Context, r report) (answer leaderAnswer, err error) {
	m, changed := o.machine.get()
	t := o.node.timing()
	isCurrent := func() bool { return r.Generation == m.Generation && r.Version >= m.Version }
	if member := m.Members[holderOf(r.Seat)]; member != nil && member.Seat == r.Seat && r.Generation == m.Generation {
		o.note(r)
	}
	if isCurrent() && r.Unanswered < t.report {
		select {
		case <-changed:
		case <-time.After(t.report):
		case <-ctx.Done():
			return answer, ctx.Err()
		}
	}
	if m, _ = o.machine.get(); !isCurrent() {
		answer.Map = m
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	answer.Voters, answer.Positions = o.voters, map[string]uint64{}
	for seat, w := range o.watched {
		answer.Positions[holderOf(seat)] = w.Position
	}
	return answer, nil
}

func (o *office) note(r report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	w := o.watching(r.Seat)
	if w.Version != r.Version {
		defer o.reports.set(nothing{})
	}
	if heard := time.Now().Add(-max(r.Unanswered, 0)); heard.After(w.heard) {
		w.heard = heard
	}
	w.report, w.reported = r, true
}

func (o *office) awaitSpread(ctx context.Context, version uint64) {
	t := o.node.timing()
	ctx, cancel := context.WithTimeout(ctx, 2*t.patience)
	defer cancel()
	for ctx.Err() == nil {
		_, reported := o.reports.get()
		m, _ := o.machine.get()
		behind := false
		for id, sign := range o.signs(m) {
			behind = behind || !m.Members[id].Failed && sign.version < version && sign.silence < t.report+2*t.patience
		}
		if !behind {
			return
		}
		select {
		case <-reported:
		case <-ctx.Done():
		}
	}
}

// signs returns what is known of each member, by id.
func (o *office) signs(m *Map) map[string]sign {
	o.mu.Lock()
	defer o.mu.Unlock()
	signs := make(map[string]sign, len(m.Members))
	for id, member := range m.Members {
		w := o.watching(member.Seat)
		signs[id] = sign{silence: time.Since(w.heard), reported: w.reported, damaged: w.Damaged, version: w.Version, position: w.Position}
	}
	for seat := range o.watched {
		if member := m.Members[holderOf(seat)]; member == nil || member.Seat != seat {
			delete(o.watched, seat)
		}
	}
	return signs
}

// watch is the leader's work: it notices failures, promotes, and moves spare replicas.
func (o *office) watch() {
	var p planner
	for last := time.Now(); ; {
		t := o.node.timing()
		m, _ := o.machine.get()
		if stall := time.Since(last); stall > t.patience+t.report {
			o.excuse(stall) // It is the leader that was not listening.
		}
		o.nudge(m, t)
		c, found := p.next(m, o.signs(m), t.node, time.Now())
		if last = time.Now(); found {
			o.decide(c)
			last = time.Now()
		}
		if after, _ := o.machine.get(); o.ctx.Err() != nil || after == m && !sleep(o.ctx, min(t.report/2, 200*time.Millisecond)) {
			return
		}
	}
}

func (o *office) excuse(stall time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, w := range o.watched {
		if time.Since(w.heard) > stall {
			w.heard = w.heard.Add(stall)
		} else {
			w.heard = time.Now()
		}
	}
}

// nudge tells members that do not report who leads, and where the others are.
func (o *office) nudge(m *Map, t timing) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id, member := range m.Members {
		w := o.watching(member.Seat)
		if w.reported && time.Since(w.heard) < t.node || time.Since(w.nudged) < max(t.patience, time.Second) {
			continue
		}
		if w.nudged = time.Now(); member.Seat == o.seat {
			o.node.meetLeader(id)
			continue
		}
		o.leading.Go(func() {
			ctx, cancel := context.WithTimeout(o.ctx, t.patience)
			defer cancel()
			_, _ = offerCall.call(ctx, o.node, o.node.peer(id), offer{m, holderOf(o.seat)}) // It is repeated.
		})
	}
}
