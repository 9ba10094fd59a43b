package peers

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

// MovableRedis is a Redis that can come back at its address, and a cairn that has caught up with it.
type MovableRedis struct {
	*RedisPrimary
	Way      *harness.Proxy
	Follower *Peer
	args     []string
}

// StartMovableRedis starts a Redis with args, and a cairn that follows it as the user "mover".
func StartMovableRedis(t *testing.T, args ...string) *MovableRedis {
	r := &MovableRedis{RedisPrimary: StartRedisPrimary(t, "redis-server", args...), args: args}
	r.Way = harness.StartProxy(t, r.Address)
	r.Must("SET", "k", "old")
	r.Follower = StartPeer(t, func(o *server.Options) {
		o.Config.Replication.User, o.Config.Replication.Password = "mover", "secret"
		o.Config = o.Config.WithPrimary(r.Way.Address)
	})
	r.AwaitFollower()
	return r
}

// ComeBack kills Redis, and starts one from its snapshot, if it has saved any.
func (r *MovableRedis) ComeBack() {
	r.t.Helper()
	r.Kill()
	harness.AwaitInfo(r.t, r.Follower.Client, "master_link_status", "down")
	args := append([]string{"--save", "", "--repl-diskless-sync-delay", "0"}, r.args...)
	process, err := harness.Launch("redis-server", filepath.Dir(r.LogPath), args...)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(process.Kill)
	r.Process, r.Client = process, harness.Connect(r.t, process.Address)
	harness.AwaitInfo(r.t, r.Client, "loading", "0")
	r.Way.SetTarget(process.Address)
}

// MoverMay returns Redis's flags for the user "mover", who may replicate and also run the commands, given as ACL rules.
func MoverMay(commands ...string) []string {
	return append([]string{"--user", "mover", "on", ">secret", "+psync", "+replconf", "+ping"}, commands...)
}

// RedisPrimary is a real Redis or Valkey, and a connection to it.
type RedisPrimary struct {
	*harness.Process
	*harness.Client
	t *testing.T
	// Followers is how many are expected.
	Followers int64
}

// StartRedisPrimary starts the program, which is redis-server or valkey-server, and connects to it.
func StartRedisPrimary(t *testing.T, program string, args ...string) *RedisPrimary {
	t.Helper()
	args = append([]string{"--save", "", "--repl-diskless-sync-delay", "0", "--enable-debug-command", "yes"}, args...)
	process, err := harness.Launch(harness.Tool(t, program), harness.TempDir(t), args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	return &RedisPrimary{process, harness.Connect(t, process.Address), t, 1}
}

// Lead tells a server to follow.
func (r *RedisPrimary) Lead(follower *harness.Client) {
	r.t.Helper()
	host, port, _ := strings.Cut(r.Address, ":")
	follower.Must("REPLICAOF", host, port)
}

// AwaitFollower returns once its followers have acknowledged everything so far.
func (r *RedisPrimary) AwaitFollower() {
	r.t.Helper()
	harness.Eventually(r.t, "the follower has caught up", func() bool {
		if r.Info("connected_slaves") == "0" { // Until there is one, the offset may stand still.
			return false
		}
		r.Must("PUBLISH", "moves the offset", "")
		return r.Must("WAIT", strconv.FormatInt(r.Followers, 10), "500").Int() == r.Followers
	})
}

// RequireFullSyncs requires the number of snapshots that the primary has been asked for so far.
func (r *RedisPrimary) RequireFullSyncs(want int) {
	r.t.Helper()
	if got := r.Info("sync_full"); got != strconv.Itoa(want) {
		r.t.Fatalf("there were %s full syncs, not %d", got, want)
	}
}

// AwaitFollowerInfo waits until a field of INFO contains part.
func AwaitFollowerInfo(t *testing.T, c *harness.Client, field, part string) {
	t.Helper()
	harness.Eventually(t, field+" has "+part, func() bool { return strings.Contains(c.Info(field), part) })
}

// StartFollowing returns a Redis, and a cairn that has caught up with it.
func StartFollowing(t *testing.T, args ...string) (*RedisPrimary, *harness.Embedded, *harness.Client) {
	t.Helper()
	redis, e := StartRedisPrimary(t, "redis-server", args...), harness.StartEmbedded(t)
	c := e.Connect()
	redis.Lead(c)
	redis.AwaitFollower()
	return redis, e, c
}
