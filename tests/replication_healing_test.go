package tests

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
)

// loseData costs a running server some of the plain keys.
func loseData(t *testing.T, dir string, c *harness.Client) {
	t.Helper()
	takeCheckpoint(t, c)
	zeroMiddleOfLargestTable(t, dir)
	c.Must("CAIRN.DAMAGE", "SCRUB")
}

func (p *peer) loseData() {
	p.t.Helper()
	loseData(p.t, p.Options.Config.Dir, p.Client)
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

func (p *peer) restartWithoutManifest() {
	p.t.Helper()
	p.Stop()
	loseManifest(p.t, p.Options.Config.Dir)
	p.restart()
}

func (p *peer) restartWithoutFormatFile() {
	p.t.Helper()
	p.Stop()
	if err := os.Remove(p.file("FORMAT")); err != nil {
		p.t.Fatal(err)
	}
	p.restart()
}

func startFilledPair(t *testing.T) (primary, replica *peer, link *harness.Proxy) {
	t.Helper()
	primary, replica, link = startPair(t)
	setPlainKeys(primary.Client, 0, nil)
	return primary, replica, link
}

func awaitHealed(t *testing.T, c *harness.Client) {
	t.Helper()
	awaitInfo(t, c, "damage_status", "ok")
	awaitInfo(t, c, "slave_priority", "100")
	if failing := failingPlainKeys(t, c, 0, ".sst"); len(failing) > 0 {
		t.Fatalf("%d keys still fail", len(failing))
	}
}

func TestADamagedReplicaLeavesTheSetAndTakesANewCopy(t *testing.T) {
	t.Parallel()
	primary, replica, link := startFilledPair(t)
	primary.Must("PUBLISH", "__sentinel__:hello", "x")
	link.CutAfter(harness.ToClient, 1<<20)
	replica.loseData()
	awaitInfo(t, replica.Client, "master_sync_in_progress", "1")
	expectInfo(t, replica.Client, "slave_priority", "0")
	awaitInfo(t, primary.Client, "in_sync_replicas", "0")
	primary.Must("SET", "meanwhile", "v")
	link.Heal()
	awaitHealed(t, replica.Client)
	awaitEqual(t, primary.Client, replica.Client, 1)
	expectInfo(t, primary.Client, "sync_full", "2")
}

func TestADamagedReplicaIsSentinelsVeryLastChoiceOnceItsPrimaryIsGone(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	primary.Stop()
	replica.loseData()
	expectInfo(t, replica.Client, "slave_priority", lastChoice)
	expectInfo(t, replica.Client, "slave_repl_offset", "0")
	primary.restart()
	awaitHealed(t, replica.Client)
}

func TestADamagedReplicaKeepsItsDataFromAPrimaryThatLacksSome(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*peer){
		"a table": (*peer).loseData, "the manifest": (*peer).restartWithoutManifest, "the format file": (*peer).restartWithoutFormatFile,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, replica, link := startFilledPair(t)
			primary.Stop()
			goBack := primary.copyFolder()
			primary.restart()
			awaitInfo(t, primary.Client, "in_sync_replicas", "1")
			primary.Must("SET", "newer", "v")
			goBackToTheNewer := primary.copyFolder()
			goBack()
			damage(replica)
			link.Reset()
			awaitRefusal(t, replica.Client)
			expectInfo(t, primary.Client, "sync_full", "0")

			goBackToTheNewer()
			awaitHealed(t, replica.Client)
			replica.Expect(`"v"`, "GET", "newer")
		})
	}
}

func TestADamagedPrimaryGivesNoCopy(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	primary.loseData()
	expectInfo(t, primary.Client, "damage_status", "lost")
	fresh := startPeer(t)
	follow(fresh.Client, primary.address)
	awaitFollowerInfo(t, fresh.Client, "master_link_error", "damaged")

	replica.loseData()
	awaitInfo(t, primary.Client, "in_sync_replicas", "0")
	primary.Must("SET", "meanwhile", "v")
	harness.Eventually(t, "the damaged replica follows the log", func() bool { return replica.Do("GET", "meanwhile").Text == "v" })
	_, port, _ := strings.Cut(replica.address, ":")
	primary.Expect("-ERR FAILOVER target replica is damaged.", "FAILOVER", "TO", "127.0.0.1", port)
	expectInfo(t, primary.Client, "sync_full", "1")
	fresh.Must("REPLICAOF", "NO", "ONE")
	awaitInfo(t, primary.Client, "connected_slaves", "1")
	primary.Expect("-ERR FAILOVER requires a replica that is not damaged.", "FAILOVER")
	follow(fresh.Client, primary.address)

	primary.Must("CAIRN.DAMAGE", "FORGET")
	for _, p := range []*peer{replica, fresh} {
		awaitInfo(t, p.Client, "slave_priority", "100")
		awaitEqual(t, primary.Client, p.Client, 1)
	}
}

func TestAFullSyncFindsDamageAndDoesNotCopyIt(t *testing.T) {
	t.Parallel()
	primary, replica := startPeer(t), startPeer(t)
	setPlainKeys(primary.Client, 0, nil)
	takeCheckpoint(t, primary.Client)
	zeroMiddleOfLargestTable(t, primary.Options.Config.Dir)
	replica.Must("SET", "own", "v")
	follow(replica.Client, primary.address)
	awaitInfo(t, primary.Client, "damage_status", "lost")
	awaitFollowerInfo(t, replica.Client, "master_link_error", "damaged")
	replica.Expect(`["own"]`, "KEYS", "*")
	primary.Must("CAIRN.DAMAGE", "FORGET")
	awaitEqual(t, primary.Client, replica.Client, 1)
}

func TestAReplicaThatCannotStartSaysLoadingUntilItHasANewCopy(t *testing.T) {
	t.Parallel()
	primary, replica, link := startFilledPair(t)
	link.Cut(harness.BothWays)
	replica.restartWithoutManifest()
	for _, args := range [][]string{{"GET", plainKey(0)}, {"DBSIZE"}, {"SCAN", "0"}, {"PING"}, {"EVAL", "return redis.call('DBSIZE')", "0"}} {
		requireMatch(t, "^-LOADING ", replica.Do(args...).String())
	}
	expectInfo(t, replica.Client, "slave_priority", "0")
	link.Heal()
	awaitHealed(t, replica.Client)
	awaitEqual(t, primary.Client, replica.Client, 1)
}

func TestADamagedPrimaryHealsAfterAFailover(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	primary.loseData()
	primary.Must("SET", "meanwhile", "v")
	primary.Must("FAILOVER")
	awaitHealed(t, primary.Client)
	awaitEqual(t, replica.Client, primary.Client, 1)
	primary.Expect(`"v"`, "GET", "meanwhile")
}

func TestADamagedPrimaryLooksDownToSentinelOnlyWhileAReplicaCanSucceedIt(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	sentinel := primary.Connect()
	sentinel.Must(helloOf(0, 0, primary.address)...)
	awaitPing := func(want string) {
		t.Helper()
		harness.Eventually(t, "Sentinel is told "+want, func() bool { return strings.HasPrefix(sentinel.Do("PING").String(), want) })
	}
	primary.loseData()
	awaitPing("-DAMAGED")
	primary.Expect("+PONG", "PING")
	primary.Must("SET", "meanwhile", "v")

	replica.Must("CONFIG", "SET", "replica-priority", "0")
	awaitPing("+PONG")
	replica.Must("CONFIG", "SET", "replica-priority", "100")
	awaitPing("-DAMAGED")
	awaitInfo(t, replica.Client, "master_link_status", "up")

	replica.Must("REPLICAOF", "NO", "ONE")
	awaitPing("+PONG")
	requireMatch(t, "^-NOREPLICAS ", primary.Do("SET", "late", "v").String())
	follow(primary.Client, replica.address)
	awaitHealed(t, primary.Client)
	primary.Expect(`"v"`, "GET", "meanwhile")
}

func TestAPrimaryThatCannotStartHasSentinelPromoteItsReplica(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startFilledPair(t)
	primary.Must(helloOf(0, 0, primary.address)...)
	replica.Stop() // It too has restarted, as after a power cut.
	primary.restartWithoutManifest()
	requireMatch(t, "^-LOADING ", primary.Do("SET", "k", "v").String())
	requireMatch(t, "^-LOADING ", primary.Do("GET", plainKey(0)).String())
	replica.restart()
	awaitRefusal(t, replica.Client)
	requireMatch(t, "^-NOREPLICAS ", primary.Do("PING").String())
	expectInfo(t, replica.Client, "slave_priority", lastChoice)

	replica.Must("REPLICAOF", "NO", "ONE")
	host, port, _ := strings.Cut(replica.address, ":")
	runAll(t, primary.Client, "MULTI", "SLAVEOF "+host+" "+port, "CLIENT KILL TYPE normal", "EXEC")
	awaitHealed(t, primary.Client)
}

func TestDamageInTheLogThatAReplicaNeedsBringsAFullSync(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startPair(t)
	replica.Stop()
	primary.Must("CONFIG", "SET", "replica-ack", "async")
	setPlainKeys(primary.Client, 0, nil)
	for _, path := range dataFiles(t, primary.Options.Config.Dir, "log/*.log") {
		if offset := strings.Index(fileText(t, path), noise(0, plainBytes)); offset >= 0 {
			harness.FlippedBit.DealAt(t, path, int64(offset))
		}
	}
	replica.restart()
	awaitEqual(t, primary.Client, replica.Client, 1)
	expectInfo(t, primary.Client, "sync_full", "2")
	expectInfo(t, primary.Client, "damage_found", "1")
}

func TestADamagedFollowerOfRedisTakesANewCopy(t *testing.T) {
	t.Parallel()
	redis := startMovableRedis(t, moverMay("+info")...)
	cairn := redis.follower
	setPlainKeys(redis.Client, 0, nil)
	for i, damage := range []func(){cairn.loseData, cairn.restartWithoutManifest} {
		redis.awaitFollower()
		damage()
		value := strconv.Itoa(i)
		redis.Must("SET", "k", value)
		awaitHealed(t, cairn.Client)
		redis.awaitFollower()
		cairn.Expect(strconv.Quote(value), "GET", "k")
		redis.requireFullSyncs(2 + i)
	}

	redis.comeBack()
	cairn.restartWithoutManifest()
	awaitRefusal(t, cairn.Client)
	follow(cairn.Client, redis.way.Address)
	awaitInfo(t, cairn.Client, "damage_status", "ok")
}

func TestSentinelFailsADamagedPrimaryOverWithoutALoss(t *testing.T) {
	g := startWatchedGroup(t)
	damaged := g.nodes[0]
	c := harness.Connect(t, damaged.address())
	setPlainKeys(c, 0, nil)
	takeCheckpoint(t, c)
	zeroMiddleOfLargestTable(t, damaged.dir)
	stop := g.write()
	c.Must("CAIRN.DAMAGE", "SCRUB")
	g.awaitSuccessorOf(damaged)
	primary := g.settle()
	g.written.awaitMore(t, 200)
	stop()
	awaitHealed(t, harness.Connect(t, damaged.address()))
	g.verify(primary)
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
	primary.restartFollowing(replica.address)
	awaitHealed(t, primary.Client)
}
