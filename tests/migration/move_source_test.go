package migration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"cairn/codec"
	"cairn/tests/harness"
	"cairn/tests/peers"
)

// sourceCluster is a Redis or Valkey Cluster whose shape a test changes.
type sourceCluster struct {
	t       *testing.T
	program string
	args    []string
	// nodes has the running ones, and owners each slot's primary.
	nodes  []*sourceNode
	owners []*sourceNode
}

type sourceNode struct {
	*peers.RedisPrimary
	id, port, busPort string
}

func startSourceCluster(t *testing.T, program string, primaries int, args ...string) *sourceCluster {
	c := &sourceCluster{t: t, program: program, args: args, owners: make([]*sourceNode, codec.Slots)}
	for i := range primaries {
		n, first, end := c.start(), i*codec.Slots/primaries, (i+1)*codec.Slots/primaries
		n.Must("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(end-1))
		n.Must("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		copy(c.owners[first:], slices.Repeat([]*sourceNode{n}, end-first))
	}
	c.meet()
	return c
}

// start adds a lone node, which meet then introduces.
func (c *sourceCluster) start() *sourceNode {
	n := &sourceNode{busPort: harness.UnusedPort(c.t)}
	n.RedisPrimary = peers.StartRedisPrimary(c.t, c.program, slices.Concat([]string{"--cluster-enabled", "yes", "--cluster-port", n.busPort,
		"--cluster-allow-replica-migration", "no", "--cluster-node-timeout", sourceNodeTimeout(), "--repl-backlog-size", "64mb"}, c.args)...)
	n.id = n.Must("CLUSTER", "MYID").Text
	_, n.port, _ = strings.Cut(n.Address, ":")
	n.Must("CONFIG", "SET", "cluster-ping-interval", "100")
	c.nodes = append(c.nodes, n)
	return n
}

func (c *sourceCluster) meet() {
	for i, n := range c.nodes {
		for _, other := range c.nodes[:i] {
			n.Must("CLUSTER", "MEET", "127.0.0.1", other.port, other.busPort)
		}
	}
	c.settle()
}

func (c *sourceCluster) settle() {
	c.t.Helper()
	harness.Eventually(c.t, "the source has settled", c.isSettled)
}

// isSettled reports whether every node serves, knows all others, and sees the slots where they are.
func (c *sourceCluster) isSettled() bool {
	for _, n := range c.nodes {
		for _, slots := range n.Must("CLUSTER", "SLOTS").Items {
			for _, owner := range c.owners[slots.Items[0].Int() : slots.Items[1].Int()+1] {
				if owner.id != slots.Items[2].Items[2].Text {
					return false
				}
			}
		}
		known := n.Must("CLUSTER", "NODES").Text
		if slices.ContainsFunc(c.nodes, func(other *sourceNode) bool { return !strings.Contains(known, other.id) }) ||
			!strings.Contains(n.Must("CLUSTER", "INFO").Text, "cluster_state:ok") {
			return false
		}
	}
	return true
}

func (c *sourceCluster) primaries() []*sourceNode {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *sourceNode) bool { return n.Info("role") != "master" })
}

func (c *sourceCluster) ownerOf(key string) *sourceNode { return c.owners[codec.Slot([]byte(key))] }

// beginMigration opens a slot, and returns a function that moves up to so many of its keys and reports whether it had any.
func (c *sourceCluster) beginMigration(slot int, to *sourceNode) (moveKeys func(int) bool) {
	from, number := c.owners[slot], strconv.Itoa(slot)
	c.setSlot(to, number, "IMPORTING", from.id)
	c.setSlot(from, number, "MIGRATING", to.id)
	return func(count int) bool {
		keys := from.Must("CLUSTER", "GETKEYSINSLOT", number, strconv.Itoa(count)).Texts()
		if len(keys) > 0 {
			from.Must(append([]string{"MIGRATE", "127.0.0.1", to.port, "", "0", "60000", "KEYS"}, keys...)...)
		}
		return len(keys) > 0
	}
}

// setSlot tries again while Valkey waits for its replicas.
func (c *sourceCluster) setSlot(n *sourceNode, words ...string) {
	c.t.Helper()
	var reply harness.Reply
	harness.Eventually(c.t, "the replicas have the slot's state", func() bool {
		reply = n.Do(append([]string{"CLUSTER", "SETSLOT"}, words...)...)
		return !strings.HasPrefix(reply.Text, "NOREPLICAS")
	})
	if reply.IsError() {
		c.t.Fatalf("SETSLOT %q: %s", words, reply)
	}
}

// migrate moves a slot key by key, as redis-cli does.
func (c *sourceCluster) migrate(slot int, to *sourceNode) {
	from := c.owners[slot]
	if from == to {
		return
	}
	for moveKeys := c.beginMigration(slot, to); moveKeys(3); {
		time.Sleep(time.Millisecond) // Writes are to come between.
	}
	c.setSlot(to, strconv.Itoa(slot), "NODE", to.id)
	c.setSlot(from, strconv.Itoa(slot), "NODE", to.id)
	c.owners[slot] = to
	to.Must("CLUSTER", "BUMPEPOCH")
	c.settle()
}

// migrateAtomically moves a slot by Redis's CLUSTER MIGRATION, or Valkey's MIGRATESLOTS.
func (c *sourceCluster) migrateAtomically(slot int, to *sourceNode) {
	from, number := c.owners[slot], strconv.Itoa(slot)
	if from == to {
		return
	}
	// The request is refused while it is under way, and repeated if the source has called it off.
	harness.Eventually(c.t, "the slot has migrated", func() bool {
		if c.program == "valkey-server" {
			from.Do("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", number, number, "NODE", to.id)
		} else {
			to.Do("CLUSTER", "MIGRATION", "IMPORT", number, number)
		}
		return slices.ContainsFunc(from.Must("CLUSTER", "SLOTS").Items, func(slots harness.Reply) bool {
			return slots.Items[0].Int() <= int64(slot) && int64(slot) <= slots.Items[1].Int() && slots.Items[2].Items[2].Text == to.id
		})
	})
	c.owners[slot] = to
	c.settle()
}

func (c *sourceCluster) addReplica(primary *sourceNode) *sourceNode {
	replica := c.start()
	c.meet()
	replica.Must("CLUSTER", "REPLICATE", primary.id)
	harness.AwaitInfo(c.t, replica.Client, "master_link_status", "up")
	for _, n := range c.nodes {
		harness.Eventually(c.t, "all know of the replica", func() bool { return len(n.Do("CLUSTER", "REPLICAS", primary.id).Items) > 0 })
	}
	return replica
}

// promote has a replica take over, by CLUSTER FAILOVER with some options.
func (c *sourceCluster) promote(replica, primary *sourceNode, options ...string) {
	for slot, owner := range c.owners {
		if owner == primary {
			c.owners[slot] = replica
		}
	}
	var asked time.Time
	harness.Eventually(c.t, "the replica has taken over", func() bool {
		if time.Since(asked) > 6*time.Second { // An attempt that has not held lapses after five.
			asked = time.Now()
			replica.Do(append([]string{"CLUSTER", "FAILOVER"}, options...)...)
		}
		return c.isSettled()
	})
}

// remove kills a node, and has the others forget it.
func (c *sourceCluster) remove(n *sourceNode) {
	n.Kill()
	c.nodes = slices.DeleteFunc(c.nodes, func(other *sourceNode) bool { return other == n })
	for _, other := range c.nodes {
		other.Do("CLUSTER", "FORGET", n.id) // It may have heard so from another.
	}
}

// hotTags are the hash tags of the keys that writers use, and so name the slots that are worth moving.
var hotTags = numbered("t", 8)

// writers keep a cluster busy with writes that do not commute, and remember those that were acknowledged.
type writers struct {
	client  *redis.ClusterClient
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// acknowledged has, by key, the members that a set must have.
	acknowledged map[string][]string
}

func startWriters(t *testing.T, address string, seed uint64) *writers {
	w := &writers{client: redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{address}, Protocol: 2}), acknowledged: map[string][]string{}}
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(t.Context())
	for i := range uint64(3) {
		w.running.Go(func() {
			random := rand.New(rand.NewPCG(seed, i))
			for n := 0; ctx.Err() == nil; n++ {
				w.write(ctx, random, fmt.Sprintf("%d-%d", i, n))
				time.Sleep(500 * time.Microsecond)
			}
		})
	}
	t.Cleanup(w.stop)
	return w
}

func (w *writers) stop() {
	w.cancel()
	_ = w.client.Close() // It ends the writes that a pause holds.
	w.running.Wait()
}

// briefLife is the time to live of the keys that expire during a test.
const briefLife = 20 * time.Millisecond

// write ignores errors, since the source's own state in the end says what has happened.
func (w *writers) write(ctx context.Context, random *rand.Rand, token string) {
	c, tag := w.client, "{"+hotTags[random.IntN(len(hotTags))]+"}"
	key := func(kind string) string { return tag + kind + strconv.Itoa(random.IntN(4)) }
	switch random.IntN(12) {
	case 0:
		c.Incr(ctx, key("count"))
	case 1:
		c.RPush(ctx, key("list"), token)
	case 2:
		c.LMove(ctx, key("list"), key("list"), "LEFT", "RIGHT")
	case 3:
		c.Rename(ctx, key("count"), key("count"))
	case 4:
		c.Del(ctx, key("list"))
	case 5:
		c.Set(ctx, key("brief"), token, briefLife)
	case 6:
		name := key("brief")
		c.Persist(ctx, name)
		c.Append(ctx, name, "+")
	case 7:
		_, _ = c.TxPipelined(ctx, func(tx redis.Pipeliner) error {
			tx.HIncrBy(ctx, key("hash"), "n", 1)
			tx.ZIncrBy(ctx, key("sorted"), 1, "m")
			return nil
		})
	case 8:
		c.Set(ctx, "loose"+strconv.Itoa(random.IntN(1000)), token, time.Hour)
	default:
		if name := key("set"); c.SAdd(ctx, name, token).Err() == nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.acknowledged[name] = append(w.acknowledged[name], token)
		}
	}
}

// sourceNodeTimeout is long, so that a busy machine causes no failover. But Redis votes on one primary
// only once in twice that time, which a long run has to wait for.
func sourceNodeTimeout() string {
	if *moveRounds > 0 {
		return "10000"
	}
	return "60000"
}
