package server

import (
	"cairn/conf"
	"cairn/replication/cluster"
)

func (s *Server) startCluster(config *conf.Config) error {
	if config.Cluster.Enabled {
		s.cluster = cluster.Alone(cluster.Address{IP: "127.0.0.1", Port: config.Port})
	}
	return nil
}

func (s *Server) configureCluster(*conf.Config) {}

func (s *Server) stopCluster() {}
