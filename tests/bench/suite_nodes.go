package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

func (b *bench) replicationSuite() suite {
	// With its usual archive of logs, Kvrocks would replay them in place of a full sync.
	field := []contender{confined[0], confined[1].with("--rocksdb.wal_ttl_seconds 0 --rocksdb.wal_size_limit_mb 0")}
	set, even := coreSuite().scenarios[0].steps[0], floors{"kvrocks": 1}
	set.name, set.floors, set.action = "SET with a replica", even, func(n *node, s step) (outcome, error) {
		o, err := n.load(s, nil)
		if err != nil {
			return o, err
		}
		lag, err := n.awaitReplica()
		o.remark = fmt.Sprintf("replica level after %.2f s", lag.Seconds())
		if number(n.info("replication")["in_sync_drops"]) > 0 {
			o.remark, o.missed = "the replica left the in-sync set", true
		}
		return o, err
	}
	// A full sync cannot be sliced, and a pair that was suspended might lose its link.
	return suite{name: "replication", title: "Replication", field: field, scenarios: []scenario{
		afresh(step{action: addReplica}, set),
		afresh(stringShape.sized(1000, 2*b.gigabyte()).loading(""), step{name: "full sync", settled: true, action: addReplica, floors: even}),
	}}
}

// addReplica starts an empty server, and times it from REPLICAOF until it is level with n.
func addReplica(n *node, _ step) (outcome, error) {
	if err := n.startReplica(n.contender); err != nil {
		return outcome{}, err
	}
	start := time.Now()
	_, err := n.awaitReplica()
	o := inSeconds(time.Since(start))
	o.remark = "sync_full " + n.info("stats")["sync_full"]
	return o, err
}

// startReplica starts an empty server, and tells it to follow n.
func (n *node) startReplica(of contender) error {
	replica := &node{contender: of, bench: n.bench, dir: n.dir + "-replica"}
	if err := replica.start(); err != nil {
		return err
	}
	n.replica = replica
	host, port, _ := net.SplitHostPort(n.Address)
	_, err := replica.do("REPLICAOF", host, port)
	return err
}

func (n *node) awaitReplica() (time.Duration, error) {
	start := time.Now()
	if !await(5*time.Minute, func() bool {
		primary, replica := n.info("replication"), n.replica.info("replication")
		return replica["master_link_status"] == "up" && primary["in_sync_replicas"] != "0" && // Only cairn has that field.
			number(replica["slave_repl_offset"]) >= number(primary["master_repl_offset"])
	}) {
		return 0, os.ErrDeadlineExceeded
	}
	return time.Since(start), nil
}

// feedingSuite measures what a Redis costs cairn as its replica, on the same cores.
func feedingSuite() suite {
	set := coreSuite().scenarios[0].steps[0]
	set.name, set.floors, set.action = "SET with a Redis replica", floors{"alone": 0.7}, func(n *node, s step) (outcome, error) {
		o, err := n.load(s, nil)
		if err != nil || n.replica == nil {
			return o, err
		}
		lag, err := n.awaitRedisReplica()
		o.remark = fmt.Sprintf("replica level after %.2f s", lag.Seconds())
		return o, err
	}
	return suite{name: "feeding", field: []contender{cairn, {name: "alone", program: "cairn"}},
		scenarios: []scenario{afresh(step{action: addRedisReplica}, set)}}
}

func addRedisReplica(n *node, _ step) (outcome, error) {
	if n.name != cairn.name {
		return outcome{}, nil
	}
	if err := n.startReplica(contender{program: "redis", args: []string{"--save", ""}}); err != nil {
		return outcome{}, err
	}
	_, err := n.awaitRedisReplica()
	return outcome{}, err
}

func (n *node) awaitRedisReplica() (time.Duration, error) {
	start := time.Now()
	if !await(5*time.Minute, func() bool { reply, _ := n.do("WAIT", "1", "1000"); return reply.Int() == 1 }) {
		return 0, os.ErrDeadlineExceeded
	}
	return time.Since(start), nil
}

func clusterSuite() suite {
	s := suite{name: "cluster", scenarios: coreWith(func(s *step) { s.floors = floors{"standalone": 0.9} }),
		field: []contender{{name: "cairn", program: "cairn", clustered: true}, {name: "standalone", program: "cairn"}}}
	for i, scenario := range s.scenarios {
		s.scenarios[i].steps = append([]step{{action: takeAllSlots}}, scenario.steps...)
	}
	return s
}

func takeAllSlots(n *node, _ step) (outcome, error) {
	if !n.clustered {
		return outcome{}, nil
	}
	if _, err := n.do("CLUSTER", "ADDSLOTSRANGE", "0", "16383"); err != nil {
		return outcome{}, err
	}
	if !await(time.Minute, func() bool { _, err := n.do("DEL", "absent"); return err == nil }) {
		return outcome{}, errors.New("the cluster did not come up")
	}
	return outcome{}, nil
}
