package replication

import (
	"errors"
	"time"

	"cairn/storage"
)

// A stranger is another data folder at the address of a standalone replica's primary, such
// as an empty or a restored one, whose log lacks what the replica has. The replica names the
// folder that it has followed, so the stranger finds that out before it prepares a full sync.

var errStranger = errors.New("another data folder is at the primary's address, and lacks this replica's data, " +
	"which is kept: promote a replica, or send REPLICAOF again to have the data replaced")

const (
	// disownedFor outlasts the pauses of a replica that keeps trying.
	disownedFor = 5 * maxRetryPause
	// successionWindow keeps a replica that has long been away from deposing a primary which has had data of its own since.
	successionWindow = 5 * time.Minute
)

// loyalty is what a replica that has data to lose says in its hello.
type loyalty struct {
	// Folder is the only one from which it takes a log that does not continue its own.
	Folder string
	// Successor says that it was in sync a short while ago, and a Sentinel may promote it.
	Successor bool
}

// folder is the same in a copy of the data folder, but not in one restored from a backup.
func (n *Node) folder() string {
	if n.inCluster() {
		return ""
	}
	return n.seed()
}

func (u *upstream) loyalty() (l loyalty, err error) {
	n := u.node
	folder := n.memory.followedFolder()
	if folder == "" || n.inCluster() {
		return l, nil
	}
	tx, hasData := n.store.NewTx(), false
	err = tx.Run(storage.Read, 0, nil, func() error {
		for db := 0; db < n.store.Databases() && !hasData; db++ {
			hasData = tx.Count(db).Keys > 0
		}
		hasData = hasData || len(tx.GlobalNames("")) > 0
		return nil
	})
	if hasData {
		downAt := time.Duration(u.downAt.Load())
		l = loyalty{folder, u.promotable.Load() && n.memory.watched.Load() && downAt != 0 && n.now()-downAt < successionWindow}
	}
	return l, err
}

// noteFolder records the folder that the replica follows, or "" for none.
func (u *upstream) noteFolder(folder string) {
	u.keepsData.Store(false)
	if n := u.node; !n.inCluster() {
		n.memory.update(n.log, func(m *remembered) { m.Followed = followed{u.address, folder} })
	}
}

// AcceptStranger has a replica that keeps its data from a full sync take that after all.
// It reports whether it was one.
func (n *Node) AcceptStranger() bool {
	u := n.upstream.Load()
	if u == nil || !u.keepsData.Load() {
		return false
	}
	n.log.Warn("giving up the data, as REPLICAOF asks", "primary", u.address)
	u.noteFolder("")
	return true
}

// isStrangerTo is asked once the node has found that it does not continue the replica's log.
func (n *Node) isStrangerTo(h hello) bool {
	return h.Loyalty.Folder != "" && h.Loyalty.Folder != n.folder()
}

func (n *Node) turnAway(f *feed) error {
	n.mu.Lock()
	if t := n.term; t != nil {
		if !t.metLoyal {
			n.log.Error("a replica of this address has data that this node lacks, and keeps it: was the data folder lost or restored?", "replica", f.address())
		}
		if t.metLoyal = true; f.hello.Loyalty.Successor {
			t.disownedAt = max(n.now(), 1)
			n.reviewLocked()
		}
	}
	n.mu.Unlock()
	_ = sendJSON(&f.out, welcomeKind, welcome{Stranger: true}) // The link ends either way.
	return errStranger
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
