package tests

import (
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

// startProbedPeer also returns a function that waits for a status of /healthz.
func startProbedPeer(t *testing.T) (p *peer, awaitHealth func(status string)) {
	port := freePort(t)
	p = startPeer(t, func(o *server.Options) { o.Config.MetricsPort, _ = strconv.Atoi(port) })
	return p, func(status string) {
		t.Helper()
		harness.Eventually(t, "/healthz says "+status, func() bool { return strings.HasPrefix(httpGet(port, "/healthz"), status) })
	}
}

func TestHealthFollowsReplication(t *testing.T) {
	t.Parallel()
	node, awaitHealth := startProbedPeer(t)
	node.Must("CONFIG", "SET", "min-replicas-to-write", "1")
	awaitHealth("503")
	node.Must("CONFIG", "SET", "min-replicas-to-write", "0")
	awaitHealth("200")

	primary := startPeer(t)
	primary.Must("SET", "k", "v")
	link := harness.StartProxy(t, primary.address)
	follow(node.Client, link.Address)
	awaitEqual(t, primary.Client, node.Client, 1)
	awaitHealth("200")
	primary.Stop()
	awaitHealth("503")
	link.SetTarget(startPeer(t).address)
	awaitRefusal(t, node.Client)
	requireMatch(t, "lacks data", node.Info("master_link_error"))
	awaitHealth("503")
	follow(node.Client, link.Address)
	awaitHealth("200")
}

func TestAFollowerThatHasStoppedIsUnhealthy(t *testing.T) {
	t.Parallel()
	redis := startRedisPrimary(t, "redis-server")
	node, awaitHealth := startProbedPeer(t)
	redis.Must("ARSET", "array", "0", "v")
	redis.lead(node.Client)
	awaitFollowerInfo(t, node.Client, "master_link_stopped", "array")
	requireMatch(t, "array", node.Info("master_link_error"))
	awaitHealth("503")

	redis.Must("DEL", "array")
	redis.Must("CONFIG", "SET", "repl-diskless-sync-delay", "100")
	redis.lead(node.Client)
	if cause := node.Info("master_link_error"); strings.Contains(cause, "array") {
		t.Fatalf("the error is still %s", cause)
	}
	redis.Must("CONFIG", "SET", "repl-diskless-sync-delay", "0")
	redis.awaitFollower()
	awaitHealth("200")
}
