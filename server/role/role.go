// Package role connects a server to replication and to its cluster. It starts and configures their nodes,
// and carries out changes of role: REPLICAOF, FAILOVER and the last writes before a stop.
package role

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/replication"
	"cairn/replication/cluster"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/feed"
	"cairn/server/follow"
	"cairn/server/session"
	"cairn/server/transport"
	"cairn/storage"
)

// Role is a server's part in replication and in a cluster. The zero value is ready for Start.
type Role struct {
	executor *executor.Executor
	network  *transport.Network
	node     *replication.Node
	// links ends after the server begins to stop, so that replicas get the last writes.
	links    context.Context
	endLinks context.CancelFunc
	joined   chan struct{} // Closed by Join.
	obeying  sync.Mutex    // Orders the changes of role that REPLICAOF asks for.
	failover failoverState
	follower atomic.Pointer[follow.Follower] // The latest, or nil.
	feeds    *feed.Feeds
	// handedOver is where a Redis stands while the server takes over from it, or nil.
	handedOver atomic.Pointer[feed.Place]

	cluster    *cluster.Node // Nil outside cluster mode.
	busPort    int
	clusterErr atomic.Pointer[error] // Why the node could not go on.
}

// Start starts replication, and in cluster mode the node that directs it. It sets the executor's Node and Router.
// FirstStart says whether the directory had no data before this start. Join must follow.
func (r *Role) Start(e *executor.Executor, network *transport.Network, firstStart bool) error {
	r.executor, r.network, r.joined = e, network, make(chan struct{})
	config := e.Config.Load()
	options := replication.Options{
		Store: e.Store, Log: e.Log, Primary: config.Replication.PrimaryAddress(), OnRole: r.roleChanged,
		NewForeign: r.newFollower, BeforePrimary: r.beforePrimary,
		FirstStart: firstStart, Joined: r.joined, Settings: replicationSettings(config),
	}
	if config.Cluster.Enabled {
		return r.startInCluster(config, options)
	}
	return r.startReplication(options)
}

// Join has the server connect to its primary or its cluster. Until then, its store may be replaced.
func (r *Role) Join() {
	close(r.joined)
	if r.cluster != nil {
		r.cluster.Start(r.node)
		r.cluster.AwaitLoneStart()
	}
}

func (r *Role) newFollower() replication.Foreign {
	follower := &follow.Follower{Executor: r.executor}
	r.follower.Store(follower)
	return follower
}

// Follower is the latest follower of a Redis, or nil.
func (r *Role) Follower() *follow.Follower { return r.follower.Load() }

// HasCopyElsewhere reports whether the server would get its data again unaided. The store need not be open.
func HasCopyElsewhere(config *conf.Config, store storage.Options) bool {
	if config.Cluster.Enabled {
		return cluster.HasCopyElsewhere(store, config.Path(config.Cluster.ConfigFile))
	}
	return replication.HasCopyElsewhere(store, config.Replication.PrimaryAddress())
}

func (r *Role) startReplication(options replication.Options) (err error) {
	r.links, r.endLinks = context.WithCancel(context.Background())
	r.feeds = feed.New(r.links, r.executor)
	if r.node, err = replication.New(options); err != nil {
		return err
	}
	r.executor.Node = r.node
	if r.executor.IsPrimary() {
		r.SetPrimarySetting("") // The node may have overruled it.
	}
	return nil
}

func replicationSettings(config *conf.Config) replication.Settings {
	r := config.Replication
	settings := replication.Settings{
		AckTimeout: r.AckTimeout, LinkTimeout: r.LinkTimeout, Async: r.Ack == "async", Format: storage.Format(config.StorageFormat),
		MinReplicas: r.MinReplicas, MaxLag: r.MaxLag, MayGoAlone: config.MayGoAlone(), NeverPromoted: r.Priority == 0,
		User: r.User, Password: r.Password, Host: r.AnnounceIP, Port: cmp.Or(r.AnnouncePort, config.Port),
	}
	if r.TLS {
		settings.TLS, settings.Port = transport.DialingTLS(config), cmp.Or(r.AnnouncePort, config.TLS.Port, config.Port)
	}
	adaptToCluster(&settings, config)
	return settings
}

// Configure follows each change of the settings.
func (r *Role) Configure(config *conf.Config) {
	r.node.Configure(replicationSettings(config))
	if r.cluster != nil {
		r.cluster.Configure(r.clusterSettings(config))
	}
}

// roleChanged brings the setting replicaof and the blocked clients into line with the node.
func (r *Role) roleChanged(now replication.Role, primary string) {
	if !r.executor.Config.Load().Cluster.Enabled {
		r.SetPrimarySetting(primary)
	}
	if now == replication.Primary {
		r.executor.Log.Info("now a primary")
		return
	}
	for _, c := range r.executor.Sessions.All() {
		// In a cluster, the view redirects those that wait for keys.
		if w := c.Waiter.Load(); w != nil && (len(w.Keys) == 0 || !r.executor.Config.Load().Cluster.Enabled) {
			w.Cancel(command.ErrRoleChanged)
		}
	}
}

// SetPrimarySetting changes the setting replicaof, and nothing else.
func (r *Role) SetPrimarySetting(address string) {
	r.executor.Config.Changing.Lock()
	defer r.executor.Config.Changing.Unlock()
	r.executor.Config.Store(r.executor.Config.Load().WithPrimary(address))
}

// DrainReplicas is the first step of stopping. It lets the clients finish, and the
// replicas get all that they wrote, so that the next start has not diverged.
func (r *Role) DrainReplicas() {
	defer r.endLinks()
	if len(r.node.Status().Replicas)+len(r.feeds.Status().Replicas) == 0 || r.executor.Store.Err() != nil {
		return
	}
	r.node.HoldUpkeep()
	ctx, cancel := context.WithTimeout(context.Background(), 2*session.ShutdownGrace)
	defer cancel()
	clients := r.executor.Sessions.All(func(c *session.Session) bool { return !c.IsReplica.Load() })
	for _, c := range clients {
		c.Conn.Interrupt(session.ShutdownGrace)
	}
	for _, c := range clients {
		for !c.Ended.Load() && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}
	if err := cmp.Or(r.node.Drain(ctx), r.feeds.Drain(ctx)); err != nil {
		r.executor.Log.Warn("stopping before every replica has caught up")
	}
}

// Feed sends the log to a replica on its socket, until the link ends.
func (r *Role) Feed(socket net.Conn) { r.node.Serve(r.links, socket) }

// Obey is REPLICAOF. An empty address is NO ONE.
func (r *Role) Obey(address string) {
	r.obeying.Lock()
	defer r.obeying.Unlock()
	if address == "" {
		r.node.Promote(0)
	} else {
		r.node.Follow(address, 0)
	}
	r.SetPrimarySetting(r.node.PrimaryAddress()) // Another REPLICAOF may have come between.
}
