package cluster

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
)

func TestAClusterWorksOverASlowBusIfItsNodeTimeoutAllows(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 0)
	values := fillCluster(t, c, "kept")
	for _, n := range c.Nodes {
		n.Must("CONFIG", "SET", "cluster-node-timeout", "15000")
	}
	c.SlowBus(450 * time.Millisecond)
	harness.Eventually(t, "the map can be changed", func() bool { return !c.Nodes[0].Do("CLUSTER", "SETSLOT", "0", "STABLE").IsError() })
	elections := func() (count int) {
		for _, n := range c.Nodes {
			count += strings.Count(n.Log(), "now leads the cluster's voters")
		}
		return count
	}
	before := elections()
	for slot := range 3 {
		c.Nodes[slot].Must("CLUSTER", "SETSLOT", strconv.Itoa(slot), "STABLE")
	}
	if after := elections(); after != before {
		t.Errorf("the voters changed their leader %d times", after-before)
	}
	expectKept(t, c, values)
}
