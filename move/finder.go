package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cairn/remote"
)

// finder keeps track of a cluster whose nodes come and go.
type finder struct {
	given remote.Server
	// known are the nodes of the last topology, in the order in which they are asked.
	known     []remote.Server
	isCluster bool
}

// find returns the first topology in which every slot is served. A node that has left its cluster has no such one.
func (f *finder) find(ctx context.Context) (remote.Topology, error) {
	var firstErr error
	for _, server := range append(f.known, f.given) {
		topology, err := f.ask(ctx, server)
		if err == nil {
			f.remember(topology, server)
			return topology, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return remote.Topology{}, firstErr
}

func (f *finder) ask(ctx context.Context, server remote.Server) (remote.Topology, error) {
	if f.known != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, askTimeout)
		defer cancel()
	}
	topology, err := remote.Discover(ctx, server)
	if err != nil {
		return topology, err
	}
	if f.isCluster && !topology.IsCluster {
		return topology, fmt.Errorf("%s is no longer a node of a cluster", server)
	}
	f.isCluster = topology.IsCluster
	if slot := slices.Index(topology.Owners(), -1); slot >= 0 {
		return topology, fmt.Errorf("%s knows of no node that serves slot %d", server, slot)
	}
	return topology, nil
}

// remember keeps the node that answered in front, since the views of two nodes may differ for a while.
func (f *finder) remember(topology remote.Topology, answered remote.Server) {
	f.known = nil
	for _, shard := range topology.Shards {
		if len(shard.Slots) > 0 {
			f.known = append(append(f.known, shard.Primary), shard.Replicas...)
		}
	}
	if i := slices.IndexFunc(f.known, func(server remote.Server) bool { return server.Address == answered.Address }); i > 0 {
		f.known = slices.Concat(f.known[i:], f.known[:i])
	}
}

// distrust has another node asked first, in case this one is cut off from the rest.
func (f *finder) distrust() {
	if len(f.known) > 1 {
		f.known = slices.Concat(f.known[1:], f.known[:1])
	}
}
