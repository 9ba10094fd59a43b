package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"

	"cairn/conf"
	"cairn/replication"
	"cairn/replication/cluster"
	"cairn/storage"
)

// busOffset lies between the clients' port and the bus's.
const busOffset = 10000

// startRoles starts replication, and in cluster mode the node that directs it.
func (s *Server) startRoles(config *conf.Config) error {
	options := s.replicationOptions(config)
	if !config.Cluster.Enabled {
		return s.startReplication(options)
	}
	if err := s.openCluster(config); err != nil {
		return err
	}
	node := s.cluster
	options.ID, options.Arbiter = node.View().Self.ID, node.Arbiter()
	options.Lease = cluster.MaxLease // That of an earlier run is not known.
	if err := s.startReplication(options); err != nil {
		return cmp.Or(err, node.Close())
	}
	s.configureReplication(config)
	node.Start(s.replication.node)
	node.AwaitLoneStart()
	return nil
}

func (s *Server) openCluster(config *conf.Config) error {
	switch {
	case config.Replication.PrimaryAddress() != "":
		return errors.New("replicaof is not allowed in cluster mode: use CLUSTER REPLICATE")
	case config.Port == 0 && config.TLS.Port == 0:
		return errors.New("cluster mode needs port or tls-port")
	case config.Cluster.TLS && config.TLS.Port == 0:
		return errors.New("tls-cluster needs tls-port")
	}
	port := config.Port
	if config.Cluster.TLS || port == 0 {
		port = config.TLS.Port
	}
	if port = cmp.Or(config.Cluster.Port, port+busOffset); port > math.MaxUint16 {
		return fmt.Errorf("the cluster's bus cannot be on port %d: choose a lower port, or set cluster-port", port)
	}
	if err := s.loadTLS(config); err != nil {
		return err
	}
	listeners, err := bindPort(config.Bind, port)
	if err != nil {
		return fmt.Errorf("the cluster's bus: %w", err)
	}
	s.busPort = port
	s.cluster, err = cluster.Open(cluster.Options{
		File:      config.Path(config.Cluster.ConfigFile),
		Listeners: listeners, BoundIPs: boundIPs(listeners), Settings: s.clusterSettings(config),
		Guard: busGuard{s}, Data: clusterData{s}, Store: s.store, Log: s.log, Fatal: s.failCluster,
	})
	if err != nil {
		closeListeners(listeners...)
	}
	return err
}

// boundIPs is nil if a listener takes every address.
func boundIPs(listeners []net.Listener) (ips []net.IP) {
	for _, listener := range listeners {
		ips = append(ips, listener.Addr().(*net.TCPAddr).IP)
	}
	if slices.ContainsFunc(ips, net.IP.IsUnspecified) {
		return nil
	}
	return ips
}

func (s *Server) clusterSettings(config *conf.Config) cluster.Settings {
	c := config.Cluster
	address := cluster.Address{
		IP: c.AnnounceIP, Hostname: c.AnnounceHostname, Name: c.AnnounceName,
		Port: cmp.Or(c.AnnouncePort, config.Port), TLSPort: cmp.Or(c.AnnounceTLSPort, config.TLS.Port), BusPort: cmp.Or(c.AnnounceBusPort, s.busPort),
	}
	return cluster.Settings{
		Profile:     cluster.Profile{Address: address, NoFailover: c.ReplicaNoFailover, MayMove: c.AllowReplicaMigration, MigrationBarrier: c.MigrationBarrier},
		NodeTimeout: cluster.NodeTimeout(c.NodeTimeoutMillis), NeedsCoverage: c.RequireFullCoverage, ReplicatesByTLS: config.Replication.TLS,
	}
}

// adaptToCluster fits the settings of replication to the node timeout.
func adaptToCluster(settings *replication.Settings, config *conf.Config) {
	if !config.Cluster.Enabled {
		return
	}
	timeout := cluster.NodeTimeout(config.Cluster.NodeTimeoutMillis)
	settings.AckTimeout, settings.Lease = min(settings.AckTimeout, timeout), min(cluster.MaxLease, timeout)
	settings.Heartbeat = min(settings.AckTimeout, settings.Lease) / 8
	settings.User, settings.Password = clusterCredentials(config)
	announced := config.Cluster.AnnouncePort
	if config.Replication.TLS {
		announced = config.Cluster.AnnounceTLSPort
	}
	settings.Host, settings.Port = cmp.Or(settings.Host, config.Cluster.AnnounceIP), cmp.Or(config.Replication.AnnouncePort, announced, settings.Port)
}

func (s *Server) configureCluster(config *conf.Config) {
	if s.cluster != nil {
		s.cluster.Configure(s.clusterSettings(config))
	}
}

func (s *Server) failCluster(err error) {
	s.log.Error("stopping, since the node's state in the cluster cannot be kept", "error", err)
	s.clusterErr.CompareAndSwap(nil, &err)
	s.stop()
}

func (s *Server) stopCluster() error {
	if s.cluster == nil {
		return nil
	}
	err := s.cluster.Close()
	if fatal := s.clusterErr.Load(); fatal != nil {
		return *fatal
	}
	return err
}

func (d clusterData) HoldWrites(ctx context.Context, replica string) (resume func(), err error) {
	resume = d.server.holdWrites()
	_, err = d.server.catchUp(ctx, func(r replication.ReplicaStatus) bool { return r.ID == replica })
	return resume, err
}

func (d clusterData) Deliver(messages []cluster.Message) {
	hub := &d.server.messaging.hub
	delivery := hub.Begin(0)
	for _, m := range messages {
		delivery.Send(storage.Message{Channel: m.Channel, Payload: m.Payload})
	}
	delivery.End()
	hub.Flush()
}

// publishToCluster passes on what this node's clients have published.
func (s *Server) publishToCluster(commit storage.Commit) {
	if len(commit.Messages) == 0 || commit.Origin == 0 || s.cluster == nil {
		return
	}
	for _, m := range commit.Messages {
		if !m.Sharded && !m.IsLocal() {
			s.cluster.Publish(cluster.Message{Channel: slices.Clone(m.Channel), Payload: slices.Clone(m.Payload)}, commit.Position)
		}
	}
}

// enterTenure returns the view to route a command by. It notes that the client's
// next replies may be a primary's, and so need its lease.
func (c *call) enterTenure(command *command) (*cluster.View, error) {
	node, own := c.server.cluster, &c.client.routing
	view := node.View()
	if view.Tenure == own.tenure && !view.Promoting || !command.usesStore() && command.name != "exec" || command.name == "publish" {
		return view, nil
	}
	if own.tenure != nil && !own.tenure.Holds(c.server.stopping) {
		return nil, errRoleChanged // It is never sent, nor are the replies before it.
	}
	// Checking here too lets a client be told, where the check before the reply can only close it.
	for own.tenure = nil; ; view = node.View() {
		if view.Promoting {
			view = node.AwaitPromotion()
		}
		if view.Tenure == nil || view.Stale {
			return view, nil
		}
		if holds := view.Tenure.Holds(c.server.stopping); node.View().Tenure != view.Tenure {
			continue
		} else if !holds {
			return nil, redirection{placementErrors[placedInDownCluster]}
		}
		own.tenure = view.Tenure
		return view, nil
	}
}

// leaveTenure reports whether the replies since enterTenure may be sent.
func (c *client) leaveTenure() bool {
	tenure := c.routing.tenure
	c.routing.tenure = nil
	return tenure == nil || tenure.Holds(c.server.stopping)
}
