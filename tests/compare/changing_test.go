package compare

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"cairn/codec"
	"cairn/compare"
	"cairn/remote"
	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/peers"
)

// meddler changes the servers in step with a comparison, which waits for it between any two rounds of reads.
type meddler struct {
	// meddle is told how many keys have had a first look.
	meddle   func(looked int64)
	looked   int64
	findings []string
}

func (m *meddler) Begin(int64) {}

func (m *meddler) Advance(keys int64) {
	m.looked += keys
	m.meddle(m.looked)
}

func (m *meddler) Found(finding compare.Finding) { m.findings = append(m.findings, finding.String()) }

func compareWhile(t *testing.T, a, b string, patience time.Duration, meddle func(looked int64)) (compare.Summary, []string) {
	t.Helper()
	m := &meddler{meddle: meddle}
	job := compare.Job{A: remote.Server{Address: a}, B: remote.Server{Address: b}, Patience: patience}
	summary := harness.OrFail(job.Run(t.Context(), m))(t)
	return summary, m.findings
}

func TestAKeyThatNeverSettlesIsReportedAsSuch(t *testing.T) {
	t.Parallel()
	a, b := startRedis(t, "redis-server"), startCairn(t)
	a.run("SET hot 1; SET cold 1")
	b.run("SET hot 0; SET cold 0")
	_, findings := compareWhile(t, a.address, b.address, 0, func(int64) { a.run("INCR hot") })
	requireLines(t, findings, []string{`unsettled: db 0 key "hot": it keeps changing; last seen: value`, `differs: db 0 key "cold"`})
}

func TestALaggingReplicaGivesNoDifference(t *testing.T) {
	t.Parallel()
	t.Run("of Redis", func(t *testing.T) {
		t.Parallel()
		redis := peers.StartMovableRedis(t, peers.MoverMay("+info")...)
		compareAcrossLag(t, lone(t, redis.Address), redis.Follower.TCPAddress, redis.Way)
	})
	t.Run("of cairn", func(t *testing.T) {
		t.Parallel()
		primary, replica := peers.StartPeer(t, func(o *server.Options) { o.Config.Replication.AckTimeout = 50 * time.Millisecond }), peers.StartPeer(t)
		link := harness.StartProxy(t, primary.TCPAddress)
		peers.Follow(replica.Client, link.Address)
		primary.Must("SET", "k", "old")
		peers.AwaitEqual(t, primary.Client, replica.Client, 1)
		compareAcrossLag(t, lone(t, primary.TCPAddress), replica.TCPAddress, link)
	})
}

func compareAcrossLag(t *testing.T, primary *store, replica string, link *harness.Proxy) {
	link.Cut(harness.ToClient)
	primary.run("SET k new; RPUSH list a")
	_, findings := compareWhile(t, primary.address, replica, 0, func(int64) {})
	requireLines(t, findings, []string{`unsettled: db 0 key "k": one side may still be catching up`, `unsettled: db 0 key "list": one side may`})

	rounds := 0
	_, findings = compareWhile(t, primary.address, replica, time.Minute, func(int64) {
		if rounds++; rounds == 30 { // By now each key has had enough looks to count as different.
			link.Heal()
		}
	})
	requireLines(t, findings, nil)
}

// TestMissesNoKeyWhileSlotsMove moves one slot to the node that is being scanned, and leaves another half moved to a
// node that has no slots.
func TestMissesNoKeyWhileSlotsMove(t *testing.T) {
	t.Parallel()
	const fillers = 12_000 // More than the scan can run ahead of the workers.
	a, b := startRedisCluster(t, 3, 2), startRedis(t, "redis-server")
	first, second, empty := a.primaries[0], a.primaries[1], a.primaries[2]
	differing := []string{"{a}1", "{a}2", "{d}stays", "{d}goes", "{c}1"} // The first node has the slots of b and c.
	var want []string
	for value, s := range []*store{a, b} {
		s.run("MSET" + numbered(" {b}# v", fillers))
		for _, key := range differing {
			s.do("SET", key, strconv.Itoa(value))
		}
	}
	for _, key := range differing {
		want = append(want, "differs: db 0 key "+strconv.Quote(key)+": value")
	}
	moveKeys(second, empty, "{d}goes")

	hasMoved := false
	summary, findings := compareWhile(t, a.address, b.address, time.Minute, func(looked int64) {
		if looked > 0 && !hasMoved {
			hasMoved = true
			moveSlot(second, first, "{a}1", "{a}2")
			moveSlot(first, second, "{c}1")
		}
	})
	requireLines(t, findings, want)
	if keys := int64(fillers + len(differing)); summary.Keys != [2]int64{keys, keys} {
		t.Errorf("it counted %v keys, want %d on each side", summary.Keys, keys)
	}
}

// moveKeys begins to move a slot, and moves some of its keys.
func moveKeys(from, to *harness.Client, keys ...string) (slot string) {
	slot = strconv.Itoa(codec.Slot([]byte(keys[0])))
	to.Must("CLUSTER", "SETSLOT", slot, "IMPORTING", idOf(from))
	from.Must("CLUSTER", "SETSLOT", slot, "MIGRATING", idOf(to))
	from.Must(slices.Concat([]string{"MIGRATE", "127.0.0.1", portOf(to)}, []string{"", "0", "30000", "KEYS"}, keys)...)
	return slot
}

func moveSlot(from, to *harness.Client, keys ...string) {
	slot := moveKeys(from, to, keys...)
	to.Must("CLUSTER", "SETSLOT", slot, "NODE", idOf(to))
	from.Must("CLUSTER", "SETSLOT", slot, "NODE", idOf(to))
}

func idOf(node *harness.Client) string { return node.Must("CLUSTER", "MYID").Text }

func TestOutlastsBrokenConnections(t *testing.T) {
	t.Parallel()
	a, b := startRedis(t, "redis-server"), startRedis(t, "redis-server")
	for _, s := range []*store{a, b} {
		s.run("MSET" + numbered(" k# v", 12_000) + "; SADD set" + numbered(" m#", 3000))
	}
	b.run("SREM set m5; SET k77 w")
	link, breaks := harness.StartProxy(t, a.address), int64(0)
	_, findings := compareWhile(t, link.Address, b.address, time.Minute, func(looked int64) {
		if breaks < 3 && looked > 1000*breaks {
			breaks++
			link.Reset()
		}
	})
	requireLines(t, findings, []string{`differs: db 0 key "set": member "m5"`, `differs: db 0 key "k77"`})
}
