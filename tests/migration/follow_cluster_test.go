package migration

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/tests/contents"
	"cairn/tests/harness"
	"cairn/tests/peers"
)

// followedShard is a node of a Redis or Valkey Cluster, and a cairn that follows it.
type followedShard struct {
	*peers.RedisPrimary
	id       string
	follower *harness.Client
}

// startFollowedShards returns a node with all slots and some keys, and a node with neither.
func startFollowedShards(t *testing.T, program string) (full, empty followedShard) {
	start := func() (followedShard, string) {
		busPort := harness.UnusedPort(t)
		node := peers.StartRedisPrimary(t, program, "--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-allow-replica-migration", "no")
		shard := followedShard{node, node.Must("CLUSTER", "MYID").Text, harness.StartEmbedded(t).Connect()}
		node.Lead(shard.follower)
		return shard, busPort
	}
	full, _ = start()
	empty, busPort := start()
	full.Must("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	host, port, _ := strings.Cut(empty.Address, ":")
	full.Must("CLUSTER", "MEET", host, port, busPort)
	for _, shard := range []followedShard{full, empty} {
		harness.Eventually(t, "the nodes have met", func() bool {
			nodes := shard.Must("CLUSTER", "NODES").Text
			return strings.Contains(nodes, full.id) && strings.Contains(nodes, empty.id) && strings.Contains(shard.Must("CLUSTER", "INFO").Text, "cluster_state:ok")
		})
		shard.AwaitFollower()
	}
	var writes [][]string
	for _, key := range numbered("key", 1500) {
		writes = append(writes, []string{"HSET", key, "f", key})
	}
	harness.DoAll(full.Client, writes)
	return full, empty
}

func (s followedShard) requireFollowed(t *testing.T) {
	t.Helper()
	s.AwaitFollower()
	s.RequireFullSyncs(1)
	if difference := contents.Difference(contents.Read(s.follower), contents.Read(s.Client)); difference != "" {
		t.Fatal(difference)
	}
}

func awaitKeysOfBoth(t *testing.T, from, to followedShard) {
	harness.Eventually(t, "the slots have moved", func() bool {
		left, moved := len(from.Must("KEYS", "*").Items), len(to.Must("KEYS", "*").Items)
		return moved > 0 && left+moved == 1500 && from.Must("DBSIZE").Int() == int64(left)
	})
}

func TestFollowingRedisShardsThroughASlotMigration(t *testing.T) {
	t.Parallel()
	from, to := startFollowedShards(t, "redis-server")
	to.Must("CLUSTER", "MIGRATION", "IMPORT", "0", "4000", "9000", "12000")
	awaitKeysOfBoth(t, from, to)
	requireLines(t, inspected(t, 0, to.Address), "would move: 1500 keys") // One node leads to all.
	from.requireFollowed(t)
	to.requireFollowed(t)

	harness.RunAll(t, from.Client, "MULTI", "SET a 1", "TRIMSLOTS RANGES 1 0 100", "INCR a", "EXEC")
	from.requireFollowed(t)
}

func TestFollowingValkeyShardsThroughASlotMigration(t *testing.T) {
	t.Parallel()
	from, to := startFollowedShards(t, "valkey-server")
	from.Must("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", "0", "4000", "9000", "12000", "NODE", to.id)
	awaitKeysOfBoth(t, from, to)
	from.requireFollowed(t)
	to.requireFollowed(t)

	// The slot is that of the tag a. Valkey answers SETSLOT only once its replicas have acknowledged it.
	harness.RunAll(t, from.Client, "SET {a}1 v", "SET {a}2 v", "CLUSTER SETSLOT 15495 STABLE", "CLUSTER FLUSHSLOT 15495",
		"MULTI", "SET {a}3 v", "CLUSTER FLUSHSLOT 15495", "SET {a}4 v", "EXEC")
	from.requireFollowed(t)
	from.follower.Expect(`["{a}4"]`, "KEYS", "{a}*")
}

func TestFollowingValkeysSearchByPolygon(t *testing.T) {
	t.Parallel()
	valkey, c := peers.StartRedisPrimary(t, "valkey-server"), harness.StartEmbedded(t).Connect()
	valkey.Lead(c)
	valkey.AwaitFollower()
	random := rand.New(rand.NewPCG(1, 2))
	near := func(longitude, latitude, reach float64) []string {
		within := func(middle, limit float64) string {
			return strconv.FormatFloat(max(-limit, min(middle+reach*(2*random.Float64()-1), limit)), 'f', 6, 64)
		}
		return []string{within(longitude, 180), within(latitude, 85)}
	}
	const searches = 200
	for i := range searches {
		longitude, latitude, reach := 360*random.Float64()-180, 170*random.Float64()-85, []float64{0.01, 1, 30, 300}[i%4]
		add, name := []string{"GEOADD", "places"}, strconv.Itoa(i)
		for _, member := range numbered(name+"-", 20) {
			add = append(append(add, near(longitude, latitude, reach)...), member)
		}
		vertices := 3 + random.IntN(4)
		area := []string{"places", "BYPOLYGON", strconv.Itoa(vertices)}
		for range vertices {
			area = append(area, near(longitude, latitude, reach)...)
		}
		valkey.Must(add...)
		options := [][]string{nil, {"COUNT", "3"}, {"COUNT", "3", "ANY"}, {"COUNT", "2", "DESC"}, {"STOREDIST"}}[i%5]
		valkey.Must(slices.Concat([]string{"GEOSEARCHSTORE", name}, area, options)...)
	}
	valkey.AwaitFollower()
	for i := range searches {
		read := []string{"ZRANGE", strconv.Itoa(i), "0", "-1"} // Distances may differ in their last digit, but not in their order.
		c.Expect(valkey.Must(read...).String(), read...)
	}
	if stored := c.Must("DBSIZE").Int(); stored < searches/2 {
		t.Errorf("only %d searches found anything", stored)
	}

	c.Must("REPLICAOF", "NO", "ONE")
	c.Expect("-ERR syntax error", strings.Fields("GEOSEARCHSTORE k places BYPOLYGON 3 0 0 5 0 0 5")...)
}
