package replicas

import (
	"bytes"
	"context"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/replication"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/reply"
	"cairn/server/role"
	"cairn/server/status"
	"cairn/storage"
)

func (f *family) replicasRows() []command.Spec {
	const changesRole = command.Admin | command.NoScript | command.Stale | command.NoAsyncLoading
	connection, tips := []string{"connection"}, []string{"request_policy:all_shards", "response_policy:agg_min"}
	return slices.Concat(command.Group("server", []command.Spec{
		{Name: "replicaof", Arity: 3, Flags: changesRole, Run: executor.Bind(f.replicaOf),
			Usage: "<host port | NO ONE>", Summary: "Makes the server follow a primary, or become one."},
		{Name: "slaveof", Arity: 3, Flags: changesRole, Run: executor.Bind(f.replicaOf),
			Usage: "<host port | NO ONE>", Summary: "Is the older name of REPLICAOF."},
		{Name: "failover", Arity: -1, Flags: command.Admin | command.NoScript | command.Stale, Run: executor.Bind(f.failover),
			Usage: "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]", Summary: "Changes places with a replica, without losing a write."},
		{Name: "role", Arity: 1, Flags: command.NoScript | command.Loading | command.Stale | command.Fast, Categories: []string{"admin", "dangerous"},
			Run:     executor.Bind(describeRole),
			Summary: "Says whether the server is a primary or a replica, and where its log ends."},
		{Name: strings.ToLower(replication.Command), Arity: 1, Flags: command.Admin | command.NoScript | command.NoMulti | command.Stale,
			Run:     executor.Bind(f.becomeFeed),
			Summary: "Turns the connection into the link of a cairn replica."},
	}), command.Group("generic", []command.Spec{
		{Name: "wait", Arity: 3, Flags: command.Blocking, Categories: connection, Tips: tips, Run: executor.Bind(f.waitForReplicas),
			Usage: "numreplicas timeout", Summary: "Waits for replicas to hold the connection's writes, and counts those that do."},
		{Name: "waitaof", Arity: 4, Flags: command.Blocking, Categories: connection, Tips: tips, Run: executor.Bind(f.waitAOF),
			Usage: "numlocal numreplicas timeout", Summary: "Syncs the log, whatever appendfsync says, and waits for replicas to have synced theirs."},
	}))
}

func (f *family) replicaOf(c *executor.Call) error {
	address := ""
	switch {
	case c.InCluster():
		return command.Error("ERR REPLICAOF not allowed in cluster mode.")
	case f.role.FailoverState() != role.NoFailover:
		return command.Error("ERR REPLICAOF not allowed while failing over.")
	case command.Is(c.Args[1], "NO") && command.Is(c.Args[2], "ONE"):
	default:
		port, err := command.ParseIntBetween(c.Args[2], 0, math.MaxUint16, command.Error("ERR Invalid master port"))
		if err != nil {
			return err
		}
		// The configuration file could not hold it.
		if host := c.Args[1]; len(host) == 0 || bytes.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r == '[' || r == ']' }) {
			return command.Error("ERR Invalid master host")
		}
		address = net.JoinHostPort(string(c.Args[1]), strconv.FormatInt(port, 10))
	}
	if address != "" && strings.EqualFold(address, c.Config().Replication.PrimaryAddress()) {
		if c.Executor.Node.Insist() {
			c.Out.OK()
		} else {
			c.Out.Status("OK Already connected to specified master")
		}
		return nil
	}
	// A CONFIG REWRITE in the same EXEC must see the setting, but the role can change only once that has let go of the store.
	f.role.SetPrimarySetting(address)
	c.AfterRequest(func() { f.role.Obey(address) })
	c.Out.OK()
	return nil
}

func (f *family) becomeFeed(c *executor.Call) error {
	c.Session.BecomeReplica(f.role.Feed)
	c.Out.OK()
	return nil
}

var linkStateNames = map[replication.LinkState]string{
	replication.Down: "connect", replication.Connecting: "connecting", replication.Syncing: "sync", replication.Connected: "connected",
}

func describeRole(c *executor.Call) error {
	state := c.Executor.Node.Status()
	if state.Role == replication.Primary {
		c.Out.Array(3)
		c.Out.IntField("master", int64(state.Offset))
		mark, online := c.Out.Mark(), 0
		for _, r := range state.Replicas {
			if r.Online {
				online++
				c.Out.Strings(r.Host, strconv.Itoa(r.Port), strconv.FormatUint(uint64(r.Acked), 10))
			}
		}
		c.Out.Enclose(mark, '*', online)
		return nil
	}
	u := state.Upstream
	host, port := status.SplitAddress(u.Address)
	if u.State != replication.Connected {
		u.Offset = -1
	}
	c.Out.Array(5)
	c.Out.TextField("slave", host)
	c.Out.Int64(port)
	c.Out.IntField(linkStateNames[u.State], u.Offset)
	return nil
}

func (f *family) waitForReplicas(c *executor.Call) error {
	if !c.Executor.IsPrimary() {
		return command.Error("ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is " +
			"configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
	}
	replicas, err := command.ParseInt(c.Args[1])
	if err != nil {
		return err
	}
	timeout, err := command.ParseMilliseconds(c.Args[2])
	if err != nil {
		return err
	}
	return f.awaitReplicas(c, replicas, timeout, false, (*reply.Writer).Int)
}

func (f *family) waitAOF(c *executor.Call) error {
	if _, err := command.ParseIntBetween(c.Args[1], 0, 1, nil); err != nil {
		return err
	}
	replicas, err := command.ParseIntBetween(c.Args[2], 0, math.MaxInt64, command.ErrNotPositive)
	if err != nil {
		return err
	}
	timeout, err := command.ParseMilliseconds(c.Args[3])
	if err != nil {
		return err
	}
	if !c.Executor.IsPrimary() {
		return command.Error("ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.")
	}
	if !c.MayBlock() { // The enclosing transaction has yet to reach the log.
		c.AfterRequest(func() {
			if _, _, err := c.Store.SyncLog(); err != nil {
				c.Out.Reset()
				c.Session.Closing = true
			}
		})
	} else if _, _, err := c.Store.SyncLog(); err != nil {
		return err
	}
	return f.awaitReplicas(c, replicas, timeout, true, func(out *reply.Writer, count int) {
		out.Array(2)
		out.Int(1)
		out.Int(count)
	})
}

// positionSoFar covers everything that the client has written or seen.
func positionSoFar(c *executor.Call) storage.Position {
	return min(max(c.Position(), c.Session.Seen), c.Store.LogEnd()) // A full sync may have shortened the log.
}

// awaitReplicas blocks the client until enough replicas hold what it has written or seen, or have synced that, and answers with how many do.
func (f *family) awaitReplicas(c *executor.Call, wanted int64, timeout time.Duration, synced bool, answer func(*reply.Writer, int)) error {
	node, feeds, stopping := c.Executor.Node, f.role.Feeds(), c.Executor.Life.Stopping
	position, place := positionSoFar(c), feeds.Written()
	counts := func(r replication.ReplicaStatus) bool { return !synced && r.Acked >= position || r.Synced >= position }
	count := func() int {
		fed, _ := feeds.Holders(place, synced)
		return fed + node.AwaitReplicas(stopping, 0, counts)
	}
	if now := count(); int64(now) >= wanted || !c.MayBlock() {
		answer(c.Out, now)
		return nil
	}
	c.Store.FlushLog()
	feeds.AskForAcks()
	return c.Block(command.Wait{
		Timeout: timeout,
		Until: func(ctx context.Context) bool {
			for ctx.Err() == nil {
				fed, unchanged := feeds.Holders(place, synced)
				round, cancel := context.WithCancel(ctx)
				stop := context.AfterFunc(unchanged, cancel)
				own := node.AwaitReplicas(round, wanted-int64(fed), counts)
				stop()
				cancel()
				if int64(fed+own) >= wanted {
					return true
				}
			}
			return false
		},
		OnTimeout: func(out *reply.Writer) { answer(out, count()) },
	})
}
