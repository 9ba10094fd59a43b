package role

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"

	"cairn/conf"
	"cairn/replication"
	"cairn/replication/cluster"
	"cairn/server/routing"
	"cairn/server/transport"
)

// BusOffset is added to the clients' port to give the bus's.
const BusOffset = 10000

func (r *Role) startInCluster(config *conf.Config, options replication.Options) error {
	if err := r.openCluster(config); err != nil {
		return err
	}
	node := r.cluster
	r.executor.Router = &routing.Router{Node: node, Config: r.executor.Config, Stopping: r.executor.Life.Stopping}
	options.ID, options.Arbiter, options.UnreadyMembers = node.View().Self.ID, node.Arbiter(), node.UnreadyMembers
	options.Lease = cluster.MaxLease // That of an earlier run is not known.
	if err := r.startReplication(options); err != nil {
		return cmp.Or(err, node.Close())
	}
	r.node.Configure(replicationSettings(config))
	return nil
}

// BusPort is the port on which a cluster's node listens for the others. It fails if the settings allow no node.
func BusPort(config *conf.Config) (int, error) {
	switch {
	case config.Replication.PrimaryAddress() != "":
		return 0, errors.New("replicaof is not allowed in cluster mode: use CLUSTER REPLICATE")
	case config.Port == 0 && config.TLS.Port == 0:
		return 0, errors.New("cluster mode needs port or tls-port")
	case config.Cluster.TLS && config.TLS.Port == 0:
		return 0, errors.New("tls-cluster needs tls-port")
	}
	port := config.Port
	if config.Cluster.TLS || port == 0 {
		port = config.TLS.Port
	}
	if port = cmp.Or(config.Cluster.Port, port+BusOffset); port > math.MaxUint16 {
		return 0, fmt.Errorf("the cluster's bus cannot be on port %d: choose a lower port, or set cluster-port", port)
	}
	return port, nil
}

func (r *Role) openCluster(config *conf.Config) error {
	port, err := BusPort(config)
	if err != nil {
		return err
	}
	if err := r.network.LoadTLS(config); err != nil {
		return err
	}
	listeners, err := transport.BindPort(config.Bind, port)
	if err != nil {
		return fmt.Errorf("the cluster's bus: %w", err)
	}
	r.busPort = port
	r.cluster, err = cluster.Open(cluster.Options{
		File:      config.Path(config.Cluster.ConfigFile),
		Listeners: listeners, BoundIPs: boundIPs(listeners), Settings: r.clusterSettings(config),
		Guard: busGuard{r.executor, r.network}, Data: clusterData{r}, Store: r.executor.Store, Log: r.executor.Log, Fatal: r.failCluster,
	})
	if err != nil {
		transport.CloseListeners(listeners...)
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

func (r *Role) clusterSettings(config *conf.Config) cluster.Settings {
	c := config.Cluster
	address := cluster.Address{
		IP: c.AnnounceIP, Hostname: c.AnnounceHostname, Name: c.AnnounceName,
		Port: cmp.Or(c.AnnouncePort, config.Port), TLSPort: cmp.Or(c.AnnounceTLSPort, config.TLS.Port), BusPort: cmp.Or(c.AnnounceBusPort, r.busPort),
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

func (r *Role) failCluster(err error) {
	r.executor.Log.Error("stopping, since the node's state in the cluster cannot be kept", "error", err)
	r.clusterErr.CompareAndSwap(nil, &err)
	r.executor.Life.Stop()
}

// StopCluster returns why the node could not go on, if that is so.
func (r *Role) StopCluster() error {
	if r.cluster == nil {
		return nil
	}
	err := r.cluster.Close()
	if fatal := r.clusterErr.Load(); fatal != nil {
		return *fatal
	}
	return err
}
