package replication

import (
	"fmt"

	"cairn/storage"
)

// start gives a new node its role. A setting is no command: it may be older than
// the node's last change of role, and so does not let a full sync erase writes.
func (n *Node) start() error {
	setting := n.options.Primary
	if err := n.memory.load(n.store, n.log); err != nil && setting == "" && !n.inCluster() {
		return fmt.Errorf("%w; without it the node cannot tell whether a replica has taken its place: "+
			"start it with replicaof, or remove %s and %s if it is to be the primary", err, noteName, spareNoteName)
	} else if err != nil {
		n.log.Error("the state of replication is lost, so the data is kept from any primary that does not continue it", "error", err)
	}
	if n.inCluster() {
		n.store.Follow()
		return nil
	}
	before := n.memory.read()
	n.sentinels.recall(before.Sentinels)
	if !before.follows(setting) {
		if setting != "" {
			n.log.Warn("staying a primary, since the node has taken over from the Redis that replicaof names: "+
				"remove that setting, or send REPLICAOF to have the data replaced", "replicaof", setting)
		}
		n.memory.update(n.log, func(m *remembered) { m.Setting = &setting })
		n.store.ForkHistory()
		n.beginTerm(0, n.memory.awaited())
		return nil
	}
	isNew := n.options.FirstStart && !n.StandsIn() // Damage can make a folder look unused.
	n.memory.update(n.log, func(m *remembered) {
		if isNew || m.isMovedBy(setting) {
			m.Commanded = setting
		}
		if m.Setting = &setting; len(m.InSync) > 0 {
			m.Heirs = m.InSync
		}
	})
	n.store.Follow()
	n.beginFollowing(setting, 0, nil)
	return nil
}

// follows reports whether a node that starts with that setting is a replica.
func (r *remembered) follows(setting string) bool { return setting != "" && setting != r.LeftRedis }

// isMovedBy reports whether someone has changed a replica's setting to another primary.
func (r *remembered) isMovedBy(setting string) bool {
	return r.Setting != nil && setting != *r.Setting && r.Followed.Address != "" && r.Followed.Address != setting
}

// HasCopyElsewhere reports whether a standalone node that starts with primary as its setting would
// get its data again unaided. It is a replica, or Sentinel can promote one. The store need not be open.
func HasCopyElsewhere(store storage.Options, primary string) bool {
	r := recall(func(name string) (string, error) { return storage.ReadNote(store, name) })
	if r.follows(primary) {
		return r.Followed.Address != "" || r.Commanded == primary || len(r.InSync)+len(r.Heirs) > 0
	}
	return r.Watched && len(r.InSync) > 0
}
