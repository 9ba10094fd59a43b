package cluster

import (
	"cmp"
	"errors"
	"os"

	"cairn/storage"
)

// Problem says why the node refuses keys or cannot play its part, or is nil.
func (n *Node) Problem() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch view := n.View(); {
	case n.expelled:
		return errors.New("CLUSTERDOWN: the cluster has forgotten this node")
	case !n.greeted || n.cutOff:
		return errors.New("CLUSTERDOWN: this node does not reach a majority of the voters")
	case view.PrimaryOf(view.Self).LacksData:
		return errors.New("CLUSTERDOWN: the shard's primary has lost its data, and no replica has taken over")
	case view.Stale:
		return errors.New("CLUSTERDOWN: this node has yet to take over as its shard's primary")
	case !view.Up:
		return errors.New("CLUSTERDOWN: some slots have no working primary")
	}
	return nil
}

// SharesShard reports whether the node's file names another node in its shard.
func SharesShard(_ storage.FS, path string) bool {
	if _, err := os.Stat(path); err != nil {
		return false
	}
	d, err := openDisk(path)
	if err != nil {
		return false
	}
	var who identity
	var m Map
	if cmp.Or(d.load(identityRecord, &who), d.load(mapRecord, &m), d.Close()) != nil || m.Members[who.ID] == nil {
		return false
	}
	return len(m.Replicas(m.ShardOf(m.Members[who.ID]))) > 0
}
