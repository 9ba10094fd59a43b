package damage

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

// loseData costs a running server some of the plain keys.
func loseData(t *testing.T, dir string, c *harness.Client) {
	t.Helper()
	takeCheckpoint(t, c)
	zeroMiddleOfLargestTable(t, dir)
	c.Must("CAIRN.DAMAGE", "SCRUB")
}

func losePeerData(p *peers.Peer) {
	p.T.Helper()
	loseData(p.T, p.Options.Config.Dir, p.Client)
}

// loseManifest leaves a stopped server's tables without any list of them.
func loseManifest(t *testing.T, dir string) {
	t.Helper()
	for _, path := range dataFiles(t, dir, "tables/*MANIFEST*") {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
}

func restartWithoutManifest(p *peers.Peer) {
	p.T.Helper()
	p.Stop()
	loseManifest(p.T, p.Options.Config.Dir)
	p.RestartAndConnect()
}

func restartWithoutFormatFile(p *peers.Peer) {
	p.T.Helper()
	p.Stop()
	if err := os.Remove(p.File("FORMAT")); err != nil {
		p.T.Fatal(err)
	}
	p.RestartAndConnect()
}

func startFilledPair(t *testing.T) (primary, replica *peers.Peer, link *harness.Proxy) {
	t.Helper()
	primary, replica, link = peers.StartPair(t)
	setPlainKeys(primary.Client, 0, nil)
	return primary, replica, link
}

func awaitHealed(t *testing.T, c *harness.Client) {
	t.Helper()
	harness.AwaitInfo(t, c, "damage_status", "ok")
	harness.AwaitInfo(t, c, "slave_priority", "100")
	if failing := failingPlainKeys(t, c, 0, ".sst"); len(failing) > 0 {
		t.Fatalf("%d keys still fail", len(failing))
	}
}

func TestADamagedReplicaLeavesTheSetAndTakesANewCopy(t *testing.T) {
	t.Parallel()
	primary, replica, link := startFilledPair(t)
	primary.Must("PUBLISH", "__sentinel__:hello", "x")
	link.CutAfter(harness.ToClient, 1<<20)
	losePeerData(replica)
	harness.AwaitInfo(t, replica.Client, "master_sync_in_progress", "1")
	harness.ExpectInfo(t, replica.Client, "slave_priority", "0")
	harness.AwaitInfo(t, primary.Client, "in_sync_replicas", "0")
	primary.Must("SET", "meanwhile", "v")
	link.Heal()
	awaitHealed(t, replica.Client)
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	harness.ExpectInfo(t, primary.Client, "sync_full", "2")
}

func TestADamagedReplicaIsSentinelsVeryLastChoiceOnceItsPrimaryIsGone(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	primary.Stop()
	losePeerData(replica)
	harness.ExpectInfo(t, replica.Client, "slave_priority", peers.LastChoice)
	harness.ExpectInfo(t, replica.Client, "slave_repl_offset", "0")
	primary.RestartAndConnect()
	awaitHealed(t, replica.Client)
}

func TestADamagedReplicaKeepsItsDataFromAPrimaryThatLacksSome(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*peers.Peer){
		"a table": losePeerData, "the manifest": restartWithoutManifest, "the format file": restartWithoutFormatFile,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, replica, link := startFilledPair(t)
			primary.Stop()
			goBack := primary.CopyFolder()
			primary.RestartAndConnect()
			harness.AwaitInfo(t, primary.Client, "in_sync_replicas", "1")
			primary.Must("SET", "newer", "v")
			goBackToTheNewer := primary.CopyFolder()
			goBack()
			damage(replica)
			link.Reset()
			peers.AwaitRefusal(t, replica.Client)
			harness.ExpectInfo(t, primary.Client, "sync_full", "0")

			goBackToTheNewer()
			awaitHealed(t, replica.Client)
			replica.Expect(`"v"`, "GET", "newer")
		})
	}
}

func TestADamagedPrimaryGivesNoCopy(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	losePeerData(primary)
	harness.ExpectInfo(t, primary.Client, "damage_status", "lost")
	fresh := peers.StartPeer(t)
	peers.Follow(fresh.Client, primary.TCPAddress)
	peers.AwaitFollowerInfo(t, fresh.Client, "master_link_error", "damaged")

	losePeerData(replica)
	harness.AwaitInfo(t, primary.Client, "in_sync_replicas", "0")
	primary.Must("SET", "meanwhile", "v")
	harness.Eventually(t, "the damaged replica follows the log", func() bool { return replica.Do("GET", "meanwhile").Text == "v" })
	_, port, _ := strings.Cut(replica.TCPAddress, ":")
	primary.Expect("-ERR FAILOVER target replica is damaged.", "FAILOVER", "TO", "127.0.0.1", port)
	harness.ExpectInfo(t, primary.Client, "sync_full", "1")
	fresh.Must("REPLICAOF", "NO", "ONE")
	harness.AwaitInfo(t, primary.Client, "connected_slaves", "1")
	primary.Expect("-ERR FAILOVER requires a replica that is not damaged.", "FAILOVER")
	peers.Follow(fresh.Client, primary.TCPAddress)

	primary.Must("CAIRN.DAMAGE", "FORGET")
	for _, p := range []*peers.Peer{replica, fresh} {
		harness.AwaitInfo(t, p.Client, "slave_priority", "100")
		peers.AwaitEqual(t, primary.Client, p.Client, 1)
	}
}

func TestAFullSyncFindsDamageAndDoesNotCopyIt(t *testing.T) {
	t.Parallel()
	primary, replica := peers.StartPeer(t), peers.StartPeer(t)
	setPlainKeys(primary.Client, 0, nil)
	takeCheckpoint(t, primary.Client)
	zeroMiddleOfLargestTable(t, primary.Options.Config.Dir)
	replica.Must("SET", "own", "v")
	peers.Follow(replica.Client, primary.TCPAddress)
	harness.AwaitInfo(t, primary.Client, "damage_status", "lost")
	peers.AwaitFollowerInfo(t, replica.Client, "master_link_error", "damaged")
	replica.Expect(`["own"]`, "KEYS", "*")
	primary.Must("CAIRN.DAMAGE", "FORGET")
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
}

func TestAReplicaThatCannotStartSaysLoadingUntilItHasANewCopy(t *testing.T) {
	t.Parallel()
	primary, replica, link := startFilledPair(t)
	link.Cut(harness.BothWays)
	restartWithoutManifest(replica)
	for _, args := range [][]string{{"GET", plainKey(0)}, {"DBSIZE"}, {"SCAN", "0"}, {"PING"}, {"EVAL", "return redis.call('DBSIZE')", "0"}} {
		harness.RequireMatch(t, "^-LOADING ", replica.Do(args...).String())
	}
	harness.ExpectInfo(t, replica.Client, "slave_priority", "0")
	link.Heal()
	awaitHealed(t, replica.Client)
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
}

func TestADamagedPrimaryHealsAfterAFailover(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	losePeerData(primary)
	primary.Must("SET", "meanwhile", "v")
	primary.Must("FAILOVER")
	awaitHealed(t, primary.Client)
	peers.AwaitEqual(t, replica.Client, primary.Client, 1)
	primary.Expect(`"v"`, "GET", "meanwhile")
}

func TestADamagedPrimaryLooksDownToSentinelOnlyWhileAReplicaCanSucceedIt(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	sentinel := primary.Connect()
	sentinel.Must(peers.HelloOf(0, 0, primary.TCPAddress)...)
	awaitPing := func(want string) {
		t.Helper()
		harness.Eventually(t, "Sentinel is told "+want, func() bool { return strings.HasPrefix(sentinel.Do("PING").String(), want) })
	}
	losePeerData(primary)
	awaitPing("-DAMAGED")
	primary.Expect("+PONG", "PING")
	primary.Must("SET", "meanwhile", "v")

	replica.Must("CONFIG", "SET", "replica-priority", "0")
	awaitPing("+PONG")
	replica.Must("CONFIG", "SET", "replica-priority", "100")
	awaitPing("-DAMAGED")
	harness.AwaitInfo(t, replica.Client, "master_link_status", "up")

	replica.Must("REPLICAOF", "NO", "ONE")
	awaitPing("+PONG")
	harness.RequireMatch(t, "^-NOREPLICAS ", primary.Do("SET", "late", "v").String())
	peers.Follow(primary.Client, replica.TCPAddress)
	awaitHealed(t, primary.Client)
	primary.Expect(`"v"`, "GET", "meanwhile")
}

func TestAPrimaryThatCannotStartHasSentinelPromoteItsReplica(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	primary.Must(peers.HelloOf(0, 0, primary.TCPAddress)...)
	replica.Stop() // It too has restarted, as after a power cut.
	restartWithoutManifest(primary)
	harness.RequireMatch(t, "^-LOADING ", primary.Do("SET", "k", "v").String())
	harness.RequireMatch(t, "^-LOADING ", primary.Do("GET", plainKey(0)).String())
	replica.RestartAndConnect()
	peers.AwaitRefusal(t, replica.Client)
	harness.RequireMatch(t, "^-NOREPLICAS ", primary.Do("PING").String())
	harness.ExpectInfo(t, replica.Client, "slave_priority", peers.LastChoice)

	replica.Must("REPLICAOF", "NO", "ONE")
	host, port, _ := strings.Cut(replica.TCPAddress, ":")
	harness.RunAll(t, primary.Client, "MULTI", "SLAVEOF "+host+" "+port, "CLIENT KILL TYPE normal", "EXEC")
	awaitHealed(t, primary.Client)
}

func TestDamageInTheLogThatAReplicaNeedsBringsAFullSync(t *testing.T) {
	t.Parallel()
	primary, replica, _ := peers.StartPair(t)
	replica.Stop()
	primary.Must("CONFIG", "SET", "replica-ack", "async")
	setPlainKeys(primary.Client, 0, nil)
	for _, path := range dataFiles(t, primary.Options.Config.Dir, "log/*.log") {
		if offset := strings.Index(harness.FileText(t, path), workload.Noise(0, plainBytes)); offset >= 0 {
			harness.FlippedBit.DealAt(t, path, int64(offset))
		}
	}
	replica.RestartAndConnect()
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	harness.ExpectInfo(t, primary.Client, "sync_full", "2")
	harness.ExpectInfo(t, primary.Client, "damage_found", "1")
}

func TestADamagedFollowerOfRedisTakesANewCopy(t *testing.T) {
	t.Parallel()
	redis := peers.StartMovableRedis(t, peers.MoverMay("+info")...)
	cairn := redis.Follower
	setPlainKeys(redis.Client, 0, nil)
	for i, damage := range []func(*peers.Peer){losePeerData, restartWithoutManifest} {
		redis.AwaitFollower()
		damage(cairn)
		value := strconv.Itoa(i)
		redis.Must("SET", "k", value)
		awaitHealed(t, cairn.Client)
		redis.AwaitFollower()
		cairn.Expect(strconv.Quote(value), "GET", "k")
		redis.RequireFullSyncs(2 + i)
	}

	redis.ComeBack()
	restartWithoutManifest(cairn)
	peers.AwaitRefusal(t, cairn.Client)
	peers.Follow(cairn.Client, redis.Way.Address)
	harness.AwaitInfo(t, cairn.Client, "damage_status", "ok")
}

func TestSentinelFailsADamagedPrimaryOverWithoutALoss(t *testing.T) {
	g := peers.StartWatchedGroup(t)
	damaged := g.Nodes[0]
	c := harness.Connect(t, damaged.Address())
	setPlainKeys(c, 0, nil)
	takeCheckpoint(t, c)
	zeroMiddleOfLargestTable(t, damaged.Dir)
	stop := g.Write()
	c.Must("CAIRN.DAMAGE", "SCRUB")
	g.AwaitSuccessorOf(damaged)
	primary := g.Settle()
	g.Written.AwaitMore(t, 200)
	stop()
	awaitHealed(t, harness.Connect(t, damaged.Address()))
	g.Verify(primary)
}

func TestAPrimaryThatCannotStartHealsAsItsSuccessorsReplica(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	primary.Stop()
	loseManifest(t, primary.Options.Config.Dir)
	if _, err := server.Start(primary.Options); !errors.Is(err, storage.ErrCorrupt) {
		t.Fatalf("with nobody to promote its replica, the start gave %v", err)
	}
	replica.Must("REPLICAOF", "NO", "ONE")
	primary.RestartFollowing(replica.TCPAddress)
	awaitHealed(t, primary.Client)
}
