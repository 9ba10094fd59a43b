package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/replication"
	"cairn/server/script"
	"cairn/storage"
)

const (
	errReadOnly       replyError = "READONLY You can't write against a read only replica."
	errTooFewReplicas replyError = "NOREPLICAS Not enough good replicas to write."
	errMasterDown     replyError = "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
	errDisowned       replyError = "NOREPLICAS This primary lacks the data of its replicas, and waits for Sentinel to promote one."
	errYields         replyError = "DAMAGED This primary has lost data, and waits for Sentinel to promote a replica."
	errStandsIn       replyError = "LOADING The data was damaged, and a new copy is awaited."
	errRoleChanged    replyError = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

	sentinelChannel = "__sentinel__:hello"
)

// replicationState is the server's part in replication.
type replicationState struct {
	node *replication.Node
	// links ends after stopping does, so that replicas get the last writes.
	links      context.Context
	endLinks   context.CancelFunc
	firstStart bool       // Whether the directory had no data before this start.
	obeying    sync.Mutex // Orders the changes of role that REPLICAOF asks for.
	failover   failoverState
	redis      atomic.Pointer[redisFollower] // The latest, or nil.
}

// clientReplication is a client's.
type clientReplication struct {
	ticket     replication.Ticket
	isReplica  atomic.Bool
	isSentinel bool             // It has published a hello.
	seen       storage.Position // The furthest that a reply has depended on.
}

// replicationOptions are those of a standalone server.
func (s *Server) replicationOptions(config *conf.Config) replication.Options {
	return replication.Options{
		Store: s.store, Log: s.log, Primary: config.Replication.PrimaryAddress(), OnRole: s.roleChanged,
		NewForeign: s.newRedisFollower, BeforePrimary: func() { s.forgetRedisPlace(s.stopping) },
		FirstStart: s.replication.firstStart, Settings: replicationSettings(config),
	}
}

// hasCopyElsewhere reports whether the server would get its data again unaided. The store need not be open.
func hasCopyElsewhere(config *conf.Config, store storage.Options) bool {
	if config.Cluster.Enabled {
		return shardHasOtherNodes(config, store)
	}
	return replication.HasCopyElsewhere(store, config.Replication.PrimaryAddress())
}

func (s *Server) startReplication(options replication.Options) (err error) {
	r := &s.replication
	r.links, r.endLinks = context.WithCancel(context.Background())
	if r.node, err = replication.New(options); err == nil && r.node.Role() == replication.Primary {
		s.setPrimarySetting("") // The node may have overruled it.
	}
	return err
}

func replicationSettings(config *conf.Config) replication.Settings {
	r := config.Replication
	settings := replication.Settings{
		AckTimeout: r.AckTimeout, LinkTimeout: r.LinkTimeout, Async: r.Ack == "async",
		MinReplicas: r.MinReplicas, MaxLag: r.MaxLag, MayGoAlone: config.MayGoAlone(), NeverPromoted: r.Priority == 0,
		User: r.User, Password: r.Password, Host: r.AnnounceIP, Port: cmp.Or(r.AnnouncePort, config.Port),
	}
	if r.TLS {
		settings.TLS, settings.Port = dialingTLS(config), cmp.Or(r.AnnouncePort, config.TLS.Port, config.Port)
	}
	adaptToCluster(&settings, config)
	return settings
}

func (s *Server) configureReplication(config *conf.Config) {
	if node := s.replication.node; node != nil { // At the start it has yet to be made.
		node.Configure(replicationSettings(config))
	}
}

// roleChanged brings the setting replicaof and the blocked clients into line with the node.
func (s *Server) roleChanged(role replication.Role, primary string) {
	if !s.config.Load().Cluster.Enabled {
		s.setPrimarySetting(primary)
	}
	if role == replication.Primary {
		s.log.Info("now a primary")
		return
	}
	for _, c := range s.clients.all() {
		// In a cluster, the view redirects those that wait for keys.
		if w := c.waiter.Load(); w != nil && (len(w.keys) == 0 || !s.config.Load().Cluster.Enabled) {
			w.cancel(errRoleChanged)
		}
	}
}

func (s *Server) setPrimarySetting(address string) {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	s.config.Store(s.config.Load().WithPrimary(address))
}

// drainReplicas is the first step of stopping. It lets the clients finish, and the
// replicas get all that they wrote, so that the next start has not diverged.
func (s *Server) drainReplicas() {
	r := &s.replication
	defer r.endLinks()
	if len(r.node.Status().Replicas) == 0 || s.store.Err() != nil {
		return
	}
	r.node.HoldUpkeep()
	ctx, cancel := context.WithTimeout(context.Background(), 2*shutdownGrace)
	defer cancel()
	clients := s.clients.matching(func(c *client) bool { return !c.isReplica() })
	for _, c := range clients {
		c.interrupt(shutdownGrace)
	}
	for _, c := range clients {
		for !c.operations.ended.Load() && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}
	if err := r.node.Drain(ctx); err != nil {
		s.log.Warn("stopping before every replica has caught up")
	}
}

// confirm returns once the client may be told of everything up to p.
func (c *client) confirm(p storage.Position) error {
	return c.server.replication.node.Confirm(c.replication.ticket, p)
}

// isReplica may be asked by any goroutine.
func (c *client) isReplica() bool { return c.replication.isReplica.Load() }

// feedIfReplica takes over the connection, once the last reply has been sent.
func (c *client) feedIfReplica() {
	if r := &c.server.replication; c.isReplica() && !c.interrupted.Load() {
		r.node.Serve(r.links, c.conn)
	}
}

// writeRefusal is why clients may not write now, or nil.
func (s *Server) writeRefusal() error {
	switch err := s.replication.node.AdmitWrite(); {
	case err == nil:
		return nil
	case errors.Is(err, replication.ErrNoReplicas):
		return errTooFewReplicas
	}
	return errReadOnly
}

func (s *Server) isPrimary() bool { return s.replication.node.Role() == replication.Primary }

// isStale reports whether a replica must keep its data to itself.
func (s *Server) isStale() bool {
	return !s.config.Load().Replication.ServeStaleData && !s.isPrimary() && !s.replication.node.LinkIsUp()
}

// admitWhileReplicating refuses what the node's role or its replicas do not allow.
func (c *call) admitWhileReplicating(row *command) error {
	refusal := c.server.writeRefusal()
	switch {
	case refusal == nil:
	case c.server.replication.node.StandsIn() && c.runsAny(row, func(r *command) bool { return r.flags&stale == 0 }):
		if row.name == "ping" && c.server.replication.node.Disowned() { // Sentinel takes a server that is loading for up.
			return errDisowned
		}
		return errStandsIn
	case c.runsAny(row, func(r *command) bool { return r.flags&write != 0 }):
		return refusal
	case c.server.isStale() && c.runsAny(row, func(r *command) bool { return r.flags&stale == 0 }):
		return errMasterDown
	}
	return nil
}

// runsAny reports whether a command matches, or for EXEC one of the queued ones.
func (c *call) runsAny(row *command, matches func(*command) bool) bool {
	return matches(row) || row.name == "exec" &&
		slices.ContainsFunc(c.client.transaction.queued, func(q queuedCommand) bool { return matches(q.command) })
}

// accessFor lets a command that only may write, such as PFCOUNT or EVAL, run as a
// reader where writes are refused. A message that a reader publishes stays on this node.
func (c *call) accessFor(row *command) storage.Access {
	if row.mayWrite && c.server.writeRefusal() != nil && (row.flags&pubsubFlag == 0 || !c.server.isPrimary()) {
		return storage.Read
	}
	return row.access()
}

// admitScriptWhileReplicating judges a script by its flags, before it runs.
func (c *call) admitScriptWhileReplicating(flags script.Flags) error {
	switch {
	case c.server.replication.node.StandsIn():
		return errStandsIn
	case flags.Declared() && !flags.NoWrites() && c.command.mayWrite && c.tx.Access() == storage.Read:
		return cmp.Or(c.server.writeRefusal(), error(errReadOnly))
	case !flags.AllowsStale() && c.server.isStale():
		return errMasterDown
	}
	return nil
}

// admitInScript is admitWhileReplicating for a script's command. As in Redis, a
// script that has begun to write is not stopped for a lack of replicas.
func (c *call) admitInScript(row *command) error {
	switch {
	case row.flags&write != 0 && c.tx.Access() == storage.Read:
		return cmp.Or(c.server.writeRefusal(), error(errReadOnly))
	case row.flags&stale == 0 && c.server.isStale():
		return replyError("ERR Can not execute the command on a stale replica")
	}
	return nil
}

// killPrimaryLink is the part of CLIENT KILL TYPE master. It returns how many links it closed.
func (c *call) killPrimaryLink() int {
	return int(oneIf(len(c.args) == 4 && is(c.args[2], "TYPE") && is(c.args[3], "MASTER") && c.server.replication.node.Disconnect()))
}

// noteChannel learns from a channel's name that a Sentinel watches.
func (c *call) noteChannel(name []byte) {
	if string(name) == sentinelChannel {
		c.server.replication.node.NoteSentinel()
	}
}

// noteMessage is noteChannel for what the client publishes, which may be a Sentinel's hello.
func (c *call) noteMessage(message storage.Message) {
	c.noteChannel(message.Channel)
	if string(message.Channel) == sentinelChannel && c.server.replication.node.HearSentinel(message.Payload) {
		c.client.replication.isSentinel = true
	}
}
