// Package cluster is the control plane of cluster mode: the map of members and
// slots, which Raft replicates, the bus between nodes, and failover.
package cluster

import "sync/atomic"

// Node is this process's part in a cluster.
type Node struct {
	view atomic.Pointer[View]
}

// View returns the current view, with one atomic load.
func (n *Node) View() *View { return n.view.Load() }

// Alone returns a node that owns every slot.
func Alone(address Address) *Node {
	n := &Node{}
	n.view.Store(newView(&Map{
		Members: map[string]*Member{"self": {ID: "self", Address: address, Shard: "own"}},
		Shards:  map[string]*Shard{"own": {ID: "own", Primary: "self", Slots: SlotSet{{0, Slots - 1}}}},
	}, "self", false, true))
	return n
}
