package apps

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cairn/codec"
	"cairn/tests/harness"
)

type clusterNode struct {
	server
	id string
}

// managedCluster is one that redis-cli --cluster made.
type managedCluster struct {
	t     *testing.T
	nodes []clusterNode
}

func (c *managedCluster) startNode() clusterNode {
	program := *otherServer
	if program == "" {
		program = harness.Cairn(c.t)
	}
	process := must(harness.Launch(program, harness.TempDir(c.t), "--maxmemory", "64mb", "--cluster-enabled", "yes", "--cluster-port", harness.UnusedPort(c.t)))
	c.t.Cleanup(func() {
		if process.Kill(); c.t.Failed() {
			c.t.Logf("%s:\n%s", process.Address, must(os.ReadFile(process.LogPath)))
		}
	})
	client := harness.Connect(c.t, process.Address)
	node := clusterNode{server{client, process.Address}, client.Must("CLUSTER", "MYID").Text}
	c.nodes = append(c.nodes, node)
	return node
}

func createCluster(t *testing.T, replicas int) *managedCluster {
	harness.Tool(t, "redis-cli")
	c, args := &managedCluster{t: t}, []string{"create"}
	for range 3 * (1 + replicas) {
		args = append(args, c.startNode().address)
	}
	c.cli(append(args, "--cluster-replicas", strconv.Itoa(replicas))...)
	c.awaitAgreement()
	return c
}

func (c *managedCluster) cli(args ...string) string {
	c.t.Helper()
	c.t.Log(args)
	return run(c.t, command(c.t, "", "redis-cli", append(append([]string{"--cluster"}, args...), "--cluster-yes")...))
}

func (c *managedCluster) awaitAgreement() {
	c.t.Helper()
	harness.Eventually(c.t, "the nodes agree", func() bool {
		for _, node := range c.nodes {
			info := node.Must("CLUSTER", "INFO").Text
			if !strings.Contains(info, "cluster_state:ok") || !strings.Contains(info, fmt.Sprintf("cluster_known_nodes:%d\r", len(c.nodes))) {
				return false
			}
		}
		return command(c.t, "", "redis-cli", "--cluster", "check", c.nodes[0].address).Run() == nil
	})
}

func (c *managedCluster) reshard(from, to clusterNode, slots int) {
	c.cli("reshard", c.nodes[0].address, "--cluster-from", from.id, "--cluster-to", to.id, "--cluster-slots", strconv.Itoa(slots))
	c.awaitAgreement()
}

// movedSlots is how many a reshard moves. It takes the lowest of its source.
const movedSlots = 24

// tagsOfMovedSlots returns a hash tag for each.
func tagsOfMovedSlots() []string {
	tags := make([]string, movedSlots)
	for n, missing := 0, movedSlots; missing > 0; n++ {
		if slot := codec.Slot([]byte(strconv.Itoa(n))); slot < movedSlots && tags[slot] == "" {
			tags[slot], missing = strconv.Itoa(n), missing-1
		}
	}
	return tags
}

func countWithGoRedis(t *testing.T, address string) (stop func()) {
	return countWith(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{address}, ReadTimeout: programTimeout}))
}

// countWith counts in the moved slots until stop, which reports any error or wrong count.
func countWith(t *testing.T, client *redis.ClusterClient) (stop func()) {
	bump := redis.NewScript("return redis.call('INCR', KEYS[1])")
	var group errgroup.Group
	var stopped atomic.Bool
	ctx := context.Background()
	for name, step := range map[string]func(key string) (int64, error){
		"string": func(key string) (int64, error) { return client.Incr(ctx, key).Result() },
		"list":   func(key string) (int64, error) { return client.RPush(ctx, key, "x").Result() },
		"script": func(key string) (int64, error) { return bump.Run(ctx, client, []string{key}).Int64() },
		"pipeline": func(key string) (int64, error) {
			pipeline := client.Pipeline()
			count := pipeline.HIncrBy(ctx, key, "field", 1)
			_, err := pipeline.Exec(ctx)
			return count.Val(), err
		},
	} {
		group.Go(func() error {
			for round, tags := int64(1), tagsOfMovedSlots(); !stopped.Load(); round++ {
				for _, tag := range tags {
					if count, err := step("go:" + name + ":{" + tag + "}"); err != nil || count != round {
						return fmt.Errorf("go-redis, %s of {%s}: counted %d in round %d: %w", name, tag, count, round, err)
					}
				}
			}
			return nil
		})
	}
	return func() {
		stopped.Store(true)
		if err := cmp.Or(group.Wait(), client.Close()); err != nil {
			t.Error(err)
		}
	}
}

func countWithIORedis(t *testing.T, address string) (stop func()) {
	cmd := command(t, address, nodeWithModules(t), append([]string{"ioredis_cluster.js"}, tagsOfMovedSlots()...)...)
	cmd.Stderr = t.Output()
	input, output := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	expect(t, cmd.Start(), nil)
	expect(t, must(output.ReadString('\n')), "ready\n")
	return func() {
		_ = input.Close() // It may have ended already.
		expectLines(t, string(must(io.ReadAll(output))), finished)
		expect(t, cmd.Wait(), nil)
	}
}

func TestClusterClientsRunThroughAReshard(t *testing.T) {
	c := createCluster(t, 1)
	for name, count := range map[string]func(*testing.T, string) func(){"go-redis": countWithGoRedis, "ioredis": countWithIORedis} {
		t.Run(name, func(t *testing.T) {
			defer count(t, c.nodes[2].address)()
			c := managedCluster{t, c.nodes}
			c.reshard(c.nodes[0], c.nodes[1], movedSlots)
			c.reshard(c.nodes[1], c.nodes[0], movedSlots)
		})
	}
}

func TestRedisCLIGrowsAndShrinksACluster(t *testing.T) {
	c := createCluster(t, 0)
	first, second := c.nodes[0], c.nodes[1]
	// Left to itself go-redis asks any node that it has known, and takes the empty map of one that was reset for the cluster's.
	guide := redis.NewClient(&redis.Options{Addr: second.address, ReadTimeout: programTimeout})
	defer func() { _ = guide.Close() }()
	client := redis.NewClusterClient(&redis.ClusterOptions{
		ClusterSlots: func(ctx context.Context) ([]redis.ClusterSlot, error) { return guide.ClusterSlots(ctx).Result() }, //nolint:staticcheck // The option takes this form.
		ReadTimeout:  programTimeout,
	})
	defer countWith(t, client)()

	added := c.startNode()
	// Or it would be a replica once it is empty, which rebalance does not expect of Redis either.
	added.Must("CONFIG", "SET", "cluster-allow-replica-migration", "no")
	c.cli("add-node", added.address, first.address)
	c.awaitAgreement()
	replica := c.startNode()
	c.cli("add-node", replica.address, first.address, "--cluster-slave", "--cluster-master-id", added.id)
	c.awaitAgreement()
	c.reshard(first, added, movedSlots)
	harness.Eventually(t, "the replica has the keys", func() bool { return replica.Must("DBSIZE").Int() == 4*movedSlots })
	expectLines(t, c.cli("check", second.address), `\[OK\] All 16384 slots covered`, `\[OK\] 96 keys in 4 masters`)

	c.cli("del-node", first.address, replica.id)
	c.nodes = c.nodes[:4]
	c.awaitAgreement()
	c.cli("rebalance", first.address, "--cluster-weight", added.id+"=0")
	c.awaitAgreement()
	// A node that has been reset cannot redirect, in Redis either.
	harness.Eventually(t, "the client has turned from the emptied node", func() bool {
		return !slices.ContainsFunc(tagsOfMovedSlots(), func(tag string) bool {
			return strings.HasSuffix(added.address, must(client.MasterForKey(t.Context(), tag)).Options().Addr) // It may lack the host.
		})
	})
	added.Expect("0", "DBSIZE")
	c.cli("del-node", first.address, added.id)
	c.nodes = c.nodes[:3]
	c.awaitAgreement()
	expectLines(t, c.cli("check", first.address), `\[OK\] 96 keys in 3 masters`)
}

func TestRedisCLIFixesACluster(t *testing.T) {
	c := createCluster(t, 0)
	first, second, tags := c.nodes[0], c.nodes[1], tagsOfMovedSlots()
	host, port, _ := net.SplitHostPort(second.address)
	for _, tag := range tags[:3] {
		first.Must("MSET", "{"+tag+"}1", "1", "{"+tag+"}2", "2")
	}
	// Slot 0 is half moved, 1 and 2 are open on one side only, and 3 has no owner.
	second.Must("CLUSTER", "SETSLOT", "0", "IMPORTING", first.id)
	first.Must("CLUSTER", "SETSLOT", "0", "MIGRATING", second.id)
	first.Must("MIGRATE", host, port, "{"+tags[0]+"}1", "0", "60000")
	second.Must("CLUSTER", "SETSLOT", "1", "IMPORTING", first.id)
	first.Must("CLUSTER", "SETSLOT", "2", "MIGRATING", second.id)
	c.cli("fix", first.address)
	c.awaitAgreement()
	for _, node := range c.nodes {
		node.Do("CLUSTER", "DELSLOTS", "3") // Each Redis has to be told, but only one cairn.
	}
	harness.Eventually(t, "the slot is covered again", func() bool {
		fix := command(t, "", "redis-cli", "--cluster", "fix", first.address)
		fix.Stdin = strings.NewReader("yes\n")
		return fix.Run() == nil
	})
	c.awaitAgreement()

	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{first.address}})
	defer func() { _ = client.Close() }()
	for _, tag := range tags[:3] {
		expect(t, must(client.MGet(t.Context(), "{"+tag+"}1", "{"+tag+"}2").Result()), []any{"1", "2"})
	}
}
