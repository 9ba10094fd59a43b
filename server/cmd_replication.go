package server

import (
	"bytes"
	"context"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"cairn/replication"
	"cairn/server/reply"
	"cairn/storage"
)

func init() {
	const changesRole = admin | noScript | stale | noAsyncLoading
	register("server", []command{
		{name: "replicaof", arity: 3, flags: changesRole, run: replicaOf,
			usage: "<host port | NO ONE>", summary: "Makes the server follow a primary, or become one."},
		{name: "slaveof", arity: 3, flags: changesRole, run: replicaOf,
			usage: "<host port | NO ONE>", summary: "Is the older name of REPLICAOF."},
		{name: "role", arity: 1, flags: noScript | loading | stale | fast, categories: []string{"admin", "dangerous"}, run: role,
			summary: "Says whether the server is a primary or a replica, and where its log ends."},
		{name: strings.ToLower(replication.Command), arity: 1, flags: admin | noScript | noMulti | stale, run: becomeFeed,
			summary: "Turns the connection into the link of a cairn replica."},
	})
	connection, tips := []string{"connection"}, []string{"request_policy:all_shards", "response_policy:agg_min"}
	register("generic", []command{
		{name: "wait", arity: 3, flags: blocking, categories: connection, tips: tips, run: waitForReplicas,
			usage: "numreplicas timeout", summary: "Waits for replicas to hold the connection's writes, and counts those that do."},
		{name: "waitaof", arity: 4, flags: blocking, categories: connection, tips: tips, run: waitAOF,
			usage: "numlocal numreplicas timeout", summary: "Syncs the log, whatever appendfsync says, and waits for replicas to have synced theirs."},
	})
}

func replicaOf(c *call) error {
	s, address := c.server, ""
	switch {
	case s.config.Load().Cluster.Enabled:
		return replyError("ERR REPLICAOF not allowed in cluster mode.")
	case s.replication.failover.state() != noFailover:
		return replyError("ERR REPLICAOF not allowed while failing over.")
	case is(c.args[1], "NO") && is(c.args[2], "ONE"):
	default:
		port, err := parseIntBetween(c.args[2], 0, math.MaxUint16, replyError("ERR Invalid master port"))
		if err != nil {
			return err
		}
		// The configuration file could not hold it.
		if host := c.args[1]; len(host) == 0 || bytes.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r == '[' || r == ']' }) {
			return replyError("ERR Invalid master host")
		}
		address = net.JoinHostPort(string(c.args[1]), strconv.FormatInt(port, 10))
	}
	if address != "" && strings.EqualFold(address, s.config.Load().Replication.PrimaryAddress()) {
		if s.replication.node.Insist() {
			c.out.OK()
		} else {
			c.out.Status("OK Already connected to specified master")
		}
		return nil
	}
	// A CONFIG REWRITE in the same EXEC must see the setting, but the role can change only once that has let go of the store.
	s.setPrimarySetting(address)
	c.afterRequest(func() { s.obey(address) })
	c.out.OK()
	return nil
}

func (s *Server) obey(address string) {
	r := &s.replication
	r.obeying.Lock()
	defer r.obeying.Unlock()
	if address == "" {
		r.node.Promote(0)
	} else {
		r.node.Follow(address, 0)
	}
	s.setPrimarySetting(r.node.PrimaryAddress()) // Another REPLICAOF may have come between.
}

func becomeFeed(c *call) error {
	c.client.replication.isReplica.Store(true)
	c.client.closing = true
	c.out.OK()
	return nil
}

var linkStateNames = map[replication.LinkState]string{
	replication.Down: "connect", replication.Connecting: "connecting", replication.Syncing: "sync", replication.Connected: "connected",
}

func role(c *call) error {
	status := c.server.replication.node.Status()
	if status.Role == replication.Primary {
		c.out.Array(3)
		c.intField("master", int64(status.Offset))
		mark, online := c.out.Mark(), 0
		for _, r := range status.Replicas {
			if r.Online {
				online++
				c.out.Strings(r.Host, strconv.Itoa(r.Port), strconv.FormatUint(uint64(r.Acked), 10))
			}
		}
		c.out.Enclose(mark, '*', online)
		return nil
	}
	u := status.Upstream
	host, port := splitAddress(u.Address)
	if u.State != replication.Connected {
		u.Offset = -1
	}
	c.out.Array(5)
	c.textField("slave", host)
	c.out.Int64(port)
	c.intField(linkStateNames[u.State], u.Offset)
	return nil
}

// splitAddress gives "" and 0 for a node that follows none.
func splitAddress(address string) (host string, port int64) {
	host, text, _ := net.SplitHostPort(address)
	port, _ = strconv.ParseInt(text, 10, 64)
	return host, port
}

// roleName is that of HELLO.
func (s *Server) roleName() string {
	if s.isPrimary() {
		return "master"
	}
	return "replica"
}

func waitForReplicas(c *call) error {
	if !c.server.isPrimary() {
		return replyError("ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is " +
			"configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
	}
	replicas, err := parseInt(c.args[1])
	if err != nil {
		return err
	}
	timeout, err := parseMilliseconds(c.args[2])
	if err != nil {
		return err
	}
	position := c.positionSoFar()
	holds := func(r replication.ReplicaStatus) bool { return r.Acked >= position }
	return c.awaitReplicas(replicas, timeout, holds, (*reply.Writer).Int)
}

func waitAOF(c *call) error {
	if _, err := parseIntBetween(c.args[1], 0, 1, nil); err != nil {
		return err
	}
	replicas, err := parseIntBetween(c.args[2], 0, math.MaxInt64, errNotPositive)
	if err != nil {
		return err
	}
	timeout, err := parseMilliseconds(c.args[3])
	if err != nil {
		return err
	}
	if !c.server.isPrimary() {
		return replyError("ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.")
	}
	if !c.mayBlock() { // The enclosing transaction has yet to reach the log.
		c.afterRequest(func() {
			if _, _, err := c.server.store.SyncLog(); err != nil {
				c.out.Reset()
				c.client.closing = true
			}
		})
	} else if _, _, err := c.server.store.SyncLog(); err != nil {
		return err
	}
	position := c.positionSoFar()
	hasSynced := func(r replication.ReplicaStatus) bool { return r.Synced >= position }
	return c.awaitReplicas(replicas, timeout, hasSynced, func(out *reply.Writer, count int) {
		out.Array(2)
		out.Int(1)
		out.Int(count)
	})
}

// positionSoFar covers everything that the client has written or seen.
func (c *call) positionSoFar() storage.Position {
	unsent := c.tx.TakePosition()
	c.tx.Observe(unsent)
	return min(max(unsent, c.client.replication.seen), c.server.store.LogEnd()) // A full sync may have shortened the log.
}

// awaitReplicas blocks the client until enough replicas count, and answers with how many do.
func (c *call) awaitReplicas(wanted int64, timeout time.Duration, counts func(replication.ReplicaStatus) bool, answer func(*reply.Writer, int)) error {
	s := c.server
	node := s.replication.node
	count := func() int { return node.AwaitReplicas(s.stopping, 0, counts) }
	if now := count(); int64(now) >= wanted || !c.mayBlock() {
		answer(c.out, now)
		return nil
	}
	ctx, cancel := context.WithCancel(s.stopping)
	err := c.block(wait{timeout: timeout, onTimeout: func(out *reply.Writer) { answer(out, count()) }, onEnd: cancel})
	w := c.client.waiter.Load()
	s.store.FlushLog()
	s.tasks.Go(func() {
		if int64(node.AwaitReplicas(ctx, wanted, counts)) >= wanted {
			w.cancel(nil)
		}
	})
	return err
}
