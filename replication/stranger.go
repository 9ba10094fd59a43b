package replication

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"cairn/storage"
)

// A stranger is a primary that lacks data which a standalone replica must keep: an empty folder, a restored
// one, an older copy of itself, or one that never had the replica's own writes. The replica states its
// loyalty, so the stranger finds that out before it prepares a full sync.

// ErrStranger ends the link of a replica that keeps its data from its primary.
var ErrStranger = errors.New("the primary lacks data that this node has, which is kept: " +
	"send REPLICAOF NO ONE to serve it, or REPLICAOF again to have it replaced")

// errStrangerToStandIn takes its place while the data is set aside, when a promotion would serve nothing.
var errStrangerToStandIn = errors.New("the primary lacks data that this node has, which is damaged and set aside: " +
	"stop the node and run `cairn repair` to save it, or send REPLICAOF again to have it replaced")

const (
	// disownedFor outlasts the pauses of a replica that keeps trying.
	disownedFor = 5 * maxRetryPause
	keptRuns    = 64
)

// folder is the same in a copy of the data folder, but not in one restored from a backup.
func (n *Node) folder() string {
	if n.inCluster() {
		return ""
	}
	return n.seed()
}

// run is missing from a copy of the folder that was made before it began. It is "" if it cannot be saved.
func (n *Node) run() (run string) {
	m := &n.memory
	if n.inCluster() {
		return ""
	}
	err := m.save(func(r *remembered) {
		if m.run == "" {
			m.run = rand.Text()
			r.Runs = latestRuns(r.Runs, m.run)
		}
		run = m.run
	})
	if err != nil {
		return ""
	}
	return run
}

func latestRuns(runs []string, more ...string) []string {
	runs = slices.Concat(runs, more)
	return runs[max(0, len(runs)-keptRuns):]
}

// replace is Store.Replace. The node's own replicas go where it goes.
func (n *Node) replace(ctx context.Context, build func(storage.Options) error) error {
	return n.store.Replace(ctx, func(side storage.Options) error {
		if err := build(side); err != nil {
			return err
		}
		return n.memory.save(func(r *remembered) {
			r.Runs, r.Abandoned, n.memory.run = nil, latestRuns(r.Abandoned, r.Runs...), ""
		})
	})
}

// isStrangerTo is asked once the node has found that it does not continue the replica's log.
// All that a replica may lose unasked is an end that the primary lost before it had synced it.
func (n *Node) isStrangerTo(h hello) bool {
	l, r := h.Loyalty, n.memory.read()
	switch {
	case l.Folder == "":
		return false
	case slices.Contains(l.Heirs, n.id()):
		return h.Place.History != "" && !n.hasHistory(h.Place.History)
	case l.Folder != n.folder():
		return true
	case l.Run == "" || slices.Contains(r.Abandoned, l.Run):
		return false
	}
	return !slices.Contains(r.Runs, l.Run) || l.Synced.Position > n.store.LogEnd() || n.store.PlaceOf(l.Synced.Position) != l.Synced
}

func (n *Node) hasHistory(id string) bool {
	return slices.ContainsFunc(n.store.Histories(), func(h storage.History) bool { return h.ID == id })
}

func (n *Node) turnAway(f *feed) error {
	n.mu.Lock()
	if t := n.term; t != nil {
		if !t.metLoyal {
			n.log.Error("a replica has data that this node lacks, and keeps it: was the data folder lost or restored?", "replica", f.address())
		}
		awaited := t.members[f.hello.ID] != nil && n.memory.watched.Load() && !f.damaged
		if t.metLoyal = true; f.hello.Loyalty.Successor || awaited {
			t.disownedAt = max(n.now(), 1)
			n.reviewLocked()
		}
	}
	n.mu.Unlock()
	_ = sendJSON(&f.out, welcomeKind, welcome{Stranger: true}) // The link ends either way.
	return ErrStranger
}

// judgeDisowning reports whether a primary must refuse writes, since Sentinel is to promote a
// replica that has turned from it. Once another follows it, Sentinel might promote that one
// instead, and have it replace the data that was kept. It needs n.mu.
func (n *Node) judgeDisowning(t *term, settings *Settings, now time.Duration) (refusing bool) {
	for _, f := range n.feeds {
		if f.streaming {
			t.disownedAt = 0
		}
	}
	n.disowned.Store(t.disownedAt != 0 && now-t.disownedAt < disownedFor)
	return t.disownedAt != 0 && now-t.disownedAt < max(disownedFor, settings.LinkTimeout)
}

// Disowned reports whether the node is a primary that Sentinel should take for down. That ends
// when its replicas stop coming, since Sentinel gives orders only to nodes that are up.
func (n *Node) Disowned() bool { return n != nil && n.disowned.Load() && n.Role() == Primary }
