package replication

import (
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/peers"
)

// startProbedPeer also returns a function that waits for a status of /healthz.
func startProbedPeer(t *testing.T) (p *peers.Peer, awaitHealth func(status string)) {
	port := harness.UnusedPort(t)
	p = peers.StartPeer(t, func(o *server.Options) { o.Config.MetricsPort, _ = strconv.Atoi(port) })
	return p, func(status string) {
		t.Helper()
		harness.Eventually(t, "/healthz says "+status, func() bool { return strings.HasPrefix(harness.HTTPGet(port, "/healthz"), status) })
	}
}

func TestHealthFollowsReplication(t *testing.T) {
	t.Parallel()
	node, awaitHealth := startProbedPeer(t)
	node.Must("CONFIG", "SET", "min-replicas-to-write", "1")
	awaitHealth("503")
	node.Must("CONFIG", "SET", "min-replicas-to-write", "0")
	awaitHealth("200")

	primary := peers.StartPeer(t)
	primary.Must("SET", "k", "v")
	link := harness.StartProxy(t, primary.TCPAddress)
	peers.Follow(node.Client, link.Address)
	peers.AwaitEqual(t, primary.Client, node.Client, 1)
	awaitHealth("200")
	primary.Stop()
	awaitHealth("503")
	link.SetTarget(peers.StartPeer(t).TCPAddress)
	peers.AwaitRefusal(t, node.Client)
	harness.RequireMatch(t, "lacks data", node.Info("master_link_error"))
	awaitHealth("503")
	peers.Follow(node.Client, link.Address)
	awaitHealth("200")
}

func TestAFollowerThatHasStoppedIsUnhealthy(t *testing.T) {
	t.Parallel()
	redis := peers.StartRedisPrimary(t, "redis-server")
	node, awaitHealth := startProbedPeer(t)
	redis.Must("ARSET", "array", "0", "v")
	redis.Lead(node.Client)
	peers.AwaitFollowerInfo(t, node.Client, "master_link_stopped", "array")
	harness.RequireMatch(t, "array", node.Info("master_link_error"))
	awaitHealth("503")

	redis.Must("DEL", "array")
	redis.Must("CONFIG", "SET", "repl-diskless-sync-delay", "100")
	redis.Lead(node.Client)
	if cause := node.Info("master_link_error"); strings.Contains(cause, "array") {
		t.Fatalf("the error is still %s", cause)
	}
	redis.Must("CONFIG", "SET", "repl-diskless-sync-delay", "0")
	redis.AwaitFollower()
	awaitHealth("200")
}
