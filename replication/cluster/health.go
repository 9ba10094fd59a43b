package cluster

import (
	"errors"
	"fmt"
)

// Problem says why the node refuses keys or cannot play its part, or is nil.
func (n *Node) Problem() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch view := n.View(); {
	case n.expelled:
		return errors.New("CLUSTERDOWN: the cluster has forgotten this node")
	case n.isRejoining():
		return fmt.Errorf("CLUSTERDOWN: %s was lost, and this node has yet to rejoin the cluster", n.options.File)
	case !n.greeted || n.cutOff:
		return errors.New("CLUSTERDOWN: this node does not reach a majority of the voters")
	case view.PrimaryOf(view.Self).LacksData || view.IsPrimary() && n.isSetAside():
		return errors.New("CLUSTERDOWN: the shard's primary has lost its data, and no replica has taken over")
	case view.Stale:
		return errors.New("CLUSTERDOWN: this node has yet to take over as its shard's primary")
	case !view.Up:
		return errors.New("CLUSTERDOWN: some slots have no working primary")
	}
	return n.group.Load().disk.err()
}
