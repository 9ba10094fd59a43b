package cluster

import (
	"strings"
	"testing"

	"cairn/tests/harness"
)

func TestHealthFollowsTheCluster(t *testing.T) {
	t.Parallel()
	c, port := startCluster(t, 3, 0), harness.UnusedPort(t)
	n := c.Nodes[0]
	n.Must("CONFIG", "SET", "metrics-port", port)
	await := func(status, problem string) {
		t.Helper()
		harness.Eventually(t, "/healthz says "+status, func() bool { return strings.HasPrefix(harness.HTTPGet(port, "/healthz"), status) })
		harness.Eventually(t, "the problem is "+problem, func() bool { return n.State("cluster_problem") == problem })
	}
	await("200", "")
	n.Must("CLUSTER", "DELSLOTS", "0")
	await("503", "CLUSTERDOWN: some slots have no working primary")
	n.Must("CLUSTER", "ADDSLOTS", "0")
	await("200", "")
	c.Isolate(n)
	await("503", "CLUSTERDOWN: this node does not reach a majority of the voters")
	c.Cut(nil)
	await("200", "")
}
