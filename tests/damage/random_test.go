package damage

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

var damages = flag.Int("damages", 6, "random damages for each arrangement of servers")

// dealRandomDamage returns the damaged file's name.
func dealRandomDamage(t *testing.T, dir string, random *rand.Rand) (name string) {
	t.Helper()
	patterns := []string{"tables/*.sst", "tables/*.sst", "tables/*.sst", "log/*.log", "tables/MANIFEST-*"}
	paths := dataFiles(t, dir, patterns[random.IntN(len(patterns))])
	path := paths[random.IntN(len(paths))]
	t.Log(harness.Damage(random.IntN(int(harness.Damages))).Deal(t, path, random))
	return filepath.Base(path)
}

func TestRandomDamageToALoneServerGivesNoWrongReply(t *testing.T) {
	t.Parallel()
	random, original, backups := rand.New(rand.NewPCG(*workload.Seed, 13)), harness.TempDir(t), harness.TempDir(t)
	sample, process := newDamageSample(random), harness.StartBinary(t, original, harness.WithDebug("--maxmemory", "64mb")...)
	sample.write(t, harness.Connect(t, process.Address), 4, 1500)
	harness.ExpectExit(t, 0, "", "backup", "--addr", process.Address, "--to", backups)
	process.Kill()
	for _, ballast := range dataFiles(t, original, "BALLAST*") {
		harness.OrFail(0, os.Remove(ballast))(t)
	}
	for round := range *damages {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			dir, ownBackups := harness.TempDir(t), filepath.Join(harness.TempDir(t), "backups")
			harness.CopyData(t, original, dir)
			harness.OrFail(0, os.CopyFS(ownBackups, os.DirFS(backups)))(t)
			random := rand.New(rand.NewPCG(*workload.Seed, uint64(round)))
			damageLoneServer(t, dir, ownBackups, &damageSample{random, maps.Clone(sample.want)})
		})
	}
}

func damageLoneServer(t *testing.T, dir, backups string, sample *damageSample) {
	running, name := sample.random.IntN(3) == 0, ""
	if !running {
		name = dealRandomDamage(t, dir, sample.random)
	}
	process, err := harness.Launch(harness.Cairn(t), dir, "--maxmemory", "64mb")
	if err != nil {
		if t.Log("the start is refused"); running || !strings.Contains(err.Error(), name) && !strings.HasSuffix(name, ".log") {
			t.Fatalf("the refusal does not name %s: %v", name, err)
		}
		return
	}
	t.Cleanup(process.Kill)
	client := harness.Connect(t, process.Address)
	if running {
		dealRandomDamage(t, dir, sample.random)
	}

	// Whether or not this backup works, the destination must go on holding everything.
	_ = exec.Command(harness.Cairn(t), "backup", "--addr", process.Address, "--to", backups, "--full", "--keep", "1").Run()
	sample.requireWhole(t, harness.RestoreAndConnect(t, backups))

	sample.failing(t, client)
	client.Must("CAIRN.DAMAGE", "SCRUB")
	for _, name := range sample.failing(t, client) {
		if sample.random.IntN(4) == 0 {
			client.Must("DEL", name)
			sample.want[name] = client.Must(readerOf(name)...).String()
		}
	}
	process.Kill()
	process = harness.StartBinary(t, dir, "--maxmemory", "64mb")
	client = harness.Connect(t, process.Address)
	lost := sample.failing(t, client)
	t.Logf("%d of %d keys are lost", len(lost), len(sample.want))
	requireListed(t, client, lost)

	for _, entry := range client.Must("CAIRN.DAMAGE", "KEYS").Items {
		if entry.Items[0].Text == "part" { // A sorted set's range can be whole while its table of members is not.
			lost = append(lost, entry.Items[2].Text)
		}
	}
	client.Must("CAIRN.DAMAGE", "FORGET")
	harness.ExpectInfo(t, client, "damage_status", "ok")
	for _, name := range lost {
		client.Expect("0", "EXISTS", name)
		delete(sample.want, name)
	}
	sample.requireWhole(t, client)
	process.Kill()
	harness.CheckDir(t, dir)
}

// healingPair is two servers with fixed addresses, of which the first begins as the primary.
type healingPair [2]*peers.WatchedNode

func startHealingPair(t *testing.T) (pair healingPair) {
	for i := range pair {
		pair[i] = &peers.WatchedNode{Dir: harness.TempDir(t), Proxy: harness.StartProxy(t, "")}
		_, port, _ := net.SplitHostPort(pair[i].Proxy.Address)
		settings := "maxmemory 64mb\nenable-debug-command yes\nscrub-interval 1\nrepl-backlog-size 1mb\nreplica-ack-timeout 60000\nreplica-announce-port " + port + "\n"
		if i > 0 {
			settings += "replicaof " + strings.Replace(pair[0].Proxy.Address, ":", " ", 1) + "\n"
		}
		harness.WriteFile(t, filepath.Join(pair[i].Dir, "cairn.conf"), settings)
		pair[i].Start(t)
	}
	return pair
}

// awaitSound returns once both nodes have scrubbed their data since the call and found it whole, and one is in sync with the other.
func (pair healingPair) awaitSound(t *testing.T, during func()) (primary, replica *peers.WatchedNode) {
	t.Helper()
	field := func(n *peers.WatchedNode, name string) string {
		_, rest, _ := strings.Cut(peers.Ask(n.Address(), "INFO"), "\n"+name+":")
		value, _, _ := strings.Cut(rest, "\r")
		return value
	}
	scrubs := map[*peers.WatchedNode]map[string]bool{pair[0]: {}, pair[1]: {}}
	harness.Eventually(t, "both nodes are sound and in sync", func() bool {
		during()
		for n, ends := range scrubs {
			if ends[field(n, "scrub_last_time")] = true; field(n, "damage_status") != "ok" {
				clear(ends)
			}
		}
		if primary, replica = pair[0], pair[1]; field(replica, "role") == "master" {
			primary, replica = replica, primary
		}
		// The scrub that ends first may have begun before the damage.
		return len(scrubs[primary]) > 2 && len(scrubs[replica]) > 2 && strings.Contains(field(primary, "slave0"), "in_sync=1") && field(replica, "master_link_status") == "up"
	})
	return primary, replica
}

// damageAndHeal damages the node that choose picks, again and again, and gives no command to mend it.
func (pair healingPair) damageAndHeal(t *testing.T, stream uint64, choose func(primary, replica *peers.WatchedNode) *peers.WatchedNode) {
	sample := newDamageSample(rand.New(rand.NewPCG(*workload.Seed, stream)))
	// Sentinel closes a node's clients when it changes its role.
	readOne := func() {
		for name, want := range sample.want {
			for _, n := range pair {
				if conn, err := harness.Dial(n.Address()); err == nil {
					if got, err := conn.Do(readerOf(name)...); err == nil && !got.IsError() && got.String() != want {
						t.Errorf("%s reads as %.80q, not as %.80q", name, got, want)
					}
					_ = conn.Close()
				}
			}
			return
		}
	}
	primary, replica := pair.awaitSound(t, func() {})
	for round := 0; round < *damages && !t.Failed(); round++ {
		for _, n := range []*peers.WatchedNode{replica, primary} {
			takeCheckpoint(t, harness.Connect(t, n.Address()))
		}
		sample.write(t, harness.Connect(t, primary.Address()), 2, 300)
		victim := choose(primary, replica)
		process := victim.Process.Load()
		switch how := sample.random.IntN(3); how {
		case 0:
			dealRandomDamage(t, victim.Dir, sample.random)
		case 1:
			process.Kill()
		default:
			harness.StopCleanly(t, process)
		}
		if peers.Ask(victim.Address(), "PING") == "" {
			dealRandomDamage(t, victim.Dir, sample.random)
			victim.Start(t)
		}
		primary, replica = pair.awaitSound(t, readOne)
		clients := []*harness.Client{harness.Connect(t, primary.Address()), harness.Connect(t, replica.Address())}
		peers.AwaitEqual(t, clients[0], clients[1], 1)
		sample.requireWhole(t, clients[0])
	}
	for _, n := range []*peers.WatchedNode{replica, primary} {
		n.Process.Load().Kill()
		harness.CheckDir(t, n.Dir)
	}
}

func TestRandomDamageToAReplicaHeals(t *testing.T) {
	t.Parallel()
	startHealingPair(t).damageAndHeal(t, 14, func(_, replica *peers.WatchedNode) *peers.WatchedNode { return replica })
}

func TestRandomDamageToAPrimaryHealsUnderSentinel(t *testing.T) {
	program := harness.Tool(t, "redis-sentinel")
	t.Parallel()
	pair := startHealingPair(t)
	sentinel := peers.StartSentinel(t, program, pair[0].Proxy.Address)
	harness.Connect(t, sentinel).Must("SENTINEL", "SET", "group", "quorum", "1")
	pair.damageAndHeal(t, 15, func(primary, _ *peers.WatchedNode) *peers.WatchedNode {
		harness.Eventually(t, "the sentinel knows the replica", func() bool {
			replicas := peers.Ask(sentinel, "SENTINEL", "REPLICAS", "group")
			return strings.Contains(replicas, "slave-priority 100") && strings.Contains(replicas, "master-link-status ok")
		})
		return primary
	})
}
