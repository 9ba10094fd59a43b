package replication

import (
	"context"
	"slices"
	"time"

	"cairn/storage"
)

// A standalone replica keeps its data from a primary that lacks some of it, unless that is known to
// cost no acknowledged write or a command has asked for it. This is the replica's side, and stranger.go the primary's.

const (
	// noFolder is that of no primary. A node names it when its data is not a copy of a cairn's.
	noFolder = "-"
	// successionWindow keeps a replica that has long been away from deposing a primary which has had data of its own since.
	successionWindow = 5 * time.Minute
	// rememberInterval is how often a replica saves how far its primary has synced.
	rememberInterval = time.Second
)

// loyalty is what a replica that has data to lose says in its hello.
type loyalty struct {
	// Folder is the only one from which it takes a log that does not continue its own.
	Folder string
	// Run and Synced must be in that folder's past. They tell it from an older copy of itself.
	Run    string
	Synced storage.Place
	// Heirs are the nodes that hold every write that it acknowledged as a primary.
	Heirs []string
	// Successor says that it was in sync a short while ago, and a Sentinel may promote it.
	Successor bool
}

func (u *upstream) loyalty() loyalty {
	n := u.node
	if u.mayDiscardData() {
		return loyalty{}
	}
	r, downAt := n.memory.read(), time.Duration(u.downAt.Load())
	if r.Followed.Folder == "" {
		return loyalty{Folder: noFolder, Heirs: r.Heirs}
	}
	return loyalty{
		Folder: r.Followed.Folder, Run: r.Followed.Run, Synced: r.Followed.Synced,
		Successor: u.promotable.Load() && r.Watched && downAt != 0 && n.now()-downAt < successionWindow,
	}
}

// mayDiscardData reports whether any full sync will do. The ignored globals are not data.
func (u *upstream) mayDiscardData(ignored ...string) bool {
	n := u.node
	if n.inCluster() || n.memory.read().Commanded == u.address {
		return true
	}
	tx, hasData := n.store.NewTx(), n.store.Damage().Lost
	err := tx.Run(storage.Read, 0, nil, func() error {
		for db := 0; db < n.store.Databases() && !hasData; db++ {
			hasData = tx.Count(db).Keys > 0
		}
		hasData = hasData || slices.ContainsFunc(tx.GlobalNames(""), func(name string) bool { return !slices.Contains(ignored, name) })
		return nil
	})
	return err == nil && !hasData
}

// noteFollowed records that the data is now a copy of the primary's.
func (u *upstream) noteFollowed(folder, run string, synced storage.Place) {
	if n := u.node; !n.inCluster() {
		n.memory.update(n.log, func(m *remembered) {
			m.Followed, m.Heirs, m.Commanded = followed{u.address, folder, run, synced}, nil, ""
		})
	}
}

// rememberSynced saves what the primary says of its disk, now and then and when ctx ends.
func (n *Node) rememberSynced(ctx context.Context, p *progress) {
	for more := !n.inCluster(); more; {
		more = sleep(ctx, rememberInterval, nil)
		synced := n.store.PlaceOf(min(storage.Position(p.primarySynced.Load()), n.store.LastChange()))
		if synced.Position > n.memory.read().Followed.Synced.Position {
			n.memory.update(n.log, func(m *remembered) { m.Followed.Synced = synced })
		}
	}
}

// commandFollowing lets the primary at address replace the data, until the node has once followed it.
func (n *Node) commandFollowing(address string) {
	if !n.inCluster() {
		n.memory.update(n.log, func(m *remembered) { m.Commanded = address })
	}
}

// Insist is for a command to follow the primary that the node has already. A replica that keeps its
// data from that one gives it up, and one that has halted goes on. Insist reports whether it was either.
func (n *Node) Insist() bool {
	u := n.upstream.Load()
	if u == nil {
		return false
	}
	stuck := u.keepsData.Load() || u.halted.Load() != nil
	if stuck || n.memory.read().Followed.Address != u.address {
		n.commandFollowing(u.address)
	}
	if stuck {
		n.log.Warn("giving up the data, as REPLICAOF asks", "primary", u.address)
		u.forgetFailure()
		u.halted.Store(nil)
		signal(u.retry)
	}
	return stuck
}
