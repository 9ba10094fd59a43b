package server

import (
	"cairn/conf"
	"cairn/replication/cluster"
	"cairn/storage"
)

// clusterProblem says why the cluster node is unhealthy. It is nil for a healthy one, and outside cluster mode.
func (s *Server) clusterProblem() error {
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Problem()
}

// shardHasOtherNodes reports whether a cluster node could get its data again from another. The store need not be open.
func shardHasOtherNodes(config *conf.Config, store storage.Options) bool {
	return cluster.HasCopyElsewhere(store, config.Path(config.Cluster.ConfigFile))
}
