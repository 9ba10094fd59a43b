package migration

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/contents"
	"cairn/tests/differential"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

// TestFollowingRandomCommands has cairn follow a server that runs the differential test's
// commands, through broken links and restarts, and compares all their data now and then.
func TestFollowingRandomCommands(t *testing.T) {
	for i, run := range []struct {
		name, program, diskless string
		start                   func(*testing.T, *peers.RedisPrimary) restartable
		unlike                  *regexp.Regexp
	}{
		{"Redis from its disk, short of memory", "redis-server", "no", startEmbeddedFollower, tokenCounts},
		{"diskless Redis, with kills", "redis-server", "yes", startKilledFollower, tokenCounts},
		{"Valkey", "valkey-server", "yes", startEmbeddedFollower, valkeyDiffers},
	} {
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(*workload.Seed, uint64(i)))
			primary := peers.StartRedisPrimary(t, run.program, "--repl-diskless-sync", run.diskless, "--repl-backlog-size", "256mb")
			p := &differential.Pair{T: t, Protocol: "2", DB: "0", Random: rng, Replayed: true, Redis: harness.Connect(t, primary.Address)}
			p.Generator = workload.NewGenerator(t, rng, *workload.OnlyGrammars, workload.ModuleGroup)
			writer, total := harness.Connect(t, primary.Address), *workload.CommandCount/4
			for range total / 10 {
				sendToPrimary(p, writer)
			}
			witness := peers.StartRedisPrimary(t, run.program)
			primary.Lead(witness.Client)
			follower, fullSyncs := run.start(t, primary), 2
			primary.Followers = 2
			primary.AwaitFollower()
			for p.Sent = 1; p.Sent <= total; p.Sent++ {
				sendToPrimary(p, writer)
				switch at := p.Sent % (3 * differential.CompareDataEvery); {
				case at%differential.CompareDataEvery == 0 || p.Sent == total:
					primary.Must("EVAL", keepWhatExpiresSoon, "0")
					primary.AwaitFollower()
					p.Cairn = harness.Connect(t, follower.address())
					compareFollower(p, witness.Client, run.unlike)
					primary.RequireFullSyncs(fullSyncs)
				case at == differential.CompareDataEvery/2:
					primary.Must("CLIENT", "KILL", "TYPE", "replica")
				case at == differential.CompareDataEvery*3/2:
					follower.restart()
				case at == differential.CompareDataEvery*5/2 && p.Sent/(3*differential.CompareDataEvery)%4 == 0:
					primary.Must("DEBUG", "CHANGE-REPL-ID")
					primary.Must("CLIENT", "KILL", "TYPE", "replica")
					fullSyncs += 2
					// Both are to start from the same data. cairn may still be loading it afterwards.
					harness.Eventually(t, "the snapshots are sent", func() bool {
						return strings.Count(primary.Must("INFO", "replication").Text, "state=online") == 2
					})
				}
			}
			t.Logf("%s full and %s partial syncs, %s bytes of commands",
				primary.Info("sync_full"), primary.Info("sync_partial_ok"), primary.Info("master_repl_offset"))
		})
	}
}

// tokenCounts matches fields of XINFO. Redis's replicas forget old tokens by their own clock, cairn only once it is a primary.
var tokenCounts = regexp.MustCompile(`^[pi]ids-tracked$`)

// keepWhatExpiresSoon sees to it that nothing expires during a comparison.
const keepWhatExpiresSoon = `
local function soon(left) return left >= 0 and left < tonumber(ARGV[1] or 300000) end
for db = 0, 15 do
	redis.call('SELECT', db)
	for _, key in ipairs(redis.call('KEYS', '*')) do
		if soon(redis.call('PTTL', key)) then redis.call('PERSIST', key) end
		for _, field in ipairs(redis.call('TYPE', key).ok == 'hash' and redis.call('HKEYS', key) or {}) do
			if soon(redis.call('HPTTL', key, 'FIELDS', 1, field)[1]) then redis.call('HPERSIST', key, 'FIELDS', 1, field) end
		end
	end
end`

// isSentFaithfully leaves out the commands after which Redis's or Valkey's own replicas
// differ from it, and the odd ones that Valkey runs otherwise than Redis.
func isSentFaithfully(args []string) bool {
	switch workload.CommandName(args) {
	case "bitfield": // It can grow the string although it fails, and is then not sent.
		return !workload.HasOption(args, "FAIL")
	case "xadd", "xtrim":
		return !workload.HasOption(args, "~") || !workload.HasOption(args, "MINID") || !workload.HasOption(args, "ACKED") && !workload.HasOption(args, "DELREF")
	case "zrangestore": // Valkey counts a negative offset from the end, and names have no order among mixed scores.
		return !workload.Follows(args, "LIMIT", func(n int64) bool { return n < 0 }) && (!differential.ByLex(args) || len(args) > 2 && strings.HasPrefix(args[2], "lex"))
	case "hsetex": // Valkey takes such a key for the option when it rewrites the command.
		return len(args) < 2 || !strings.EqualFold(args[1], "FIELDS")
	case "hgetdel":
		return len(args) < 3 || strings.EqualFold(args[2], "FIELDS")
	}
	return true
}

// sendToPrimary sends a command, alone or in a script, or a transaction. It ignores the replies.
func sendToPrimary(p *differential.Pair, writer *harness.Client) {
	next := func() []string {
		for {
			if args := p.Generator.Next(); replaysAlike(args) && isSentFaithfully(args) {
				p.Recent = append(p.Recent[max(0, len(p.Recent)-7):], args)
				return args
			}
		}
	}
	args := next()
	if p.Random.IntN(20) == 0 {
		args = append([]string{"EVAL", "return redis.call(unpack(ARGV))", "0"}, args...)
	}
	if reply := writer.Do(args...); workload.CommandName(args) == "multi" && !reply.IsError() {
		for p.Random.IntN(6) > 0 {
			if queued := next(); !differential.HangsInTransaction(queued) {
				writer.Do(queued...)
			}
		}
		writer.Do("EXEC")
	}
}

// compareFollower holds a stream's groups and counters to those of witness, the primary's
// replica of its own kind, since a primary does not send every change of them.
func compareFollower(p *differential.Pair, witness *harness.Client, unlike *regexp.Regexp) {
	replicas := *p
	replicas.Redis = witness
	for db := range 16 {
		p.Compare("SELECT", strconv.Itoa(db))
		witness.Must("SELECT", strconv.Itoa(db))
		for _, key := range p.Compare("KEYS", "*").Texts() {
			p.Compare("PEXPIRETIME", key)
			kind := p.Compare("TYPE", key).Text
			reads := contents.Reads(kind, key)
			if kind == "stream" {
				compareStreamWithout(&replicas, unlike, key)
				reads = [][]string{{"XRANGE", key, "-", "+"}}
			}
			for _, args := range reads {
				p.Compare(args...)
			}
		}
	}
	p.Compare("FUNCTION", "LIST", "WITHCODE")
}

// restartable is a cairn that follows a Redis.
type restartable struct {
	address func() string
	restart func()
}

func startEmbeddedFollower(t *testing.T, primary *peers.RedisPrimary) restartable {
	e := harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.Replication.Primary = harness.TinyMemory, strings.Replace(primary.Address, ":", " ", 1)
	})
	return restartable{e.Address, e.Restart}
}

func startKilledFollower(t *testing.T, primary *peers.RedisPrimary) restartable {
	dir, args := harness.TempDir(t), []string{"--replicaof", strings.Replace(primary.Address, ":", " ", 1)}
	process := harness.StartBinary(t, dir, args...)
	return restartable{func() string { return process.Address }, func() {
		process.Kill()
		process = harness.StartBinary(t, dir, args...)
	}}
}

// TestKilledFollowerAppliesEachCommandOnce kills cairn while it is behind, in a database
// that the resumed stream does not select again.
func TestKilledFollowerAppliesEachCommandOnce(t *testing.T) {
	t.Parallel()
	const rounds, transactions = 5, 10_000
	primary := peers.StartRedisPrimary(t, "redis-server", "--repl-backlog-size", "64mb")
	follower := startKilledFollower(t, primary)
	primary.AwaitFollower()
	primary.Must("SELECT", "5")
	pipeline := []byte(strings.Repeat(workload.Logged("MULTI", "INCR a", "RPUSH list x", "EXEC"), transactions))
	length := func() int64 {
		c := harness.Connect(t, follower.address())
		c.Must("SELECT", "5")
		both := c.Must("EVAL_RO", "return {tonumber(redis.call('GET', 'a') or 0), redis.call('LLEN', 'list')}", "0").Items
		if both[0].Int() != both[1].Int() {
			t.Fatalf("a transaction is applied in part: %s", both)
		}
		return both[0].Int()
	}
	for range rounds {
		if _, err := primary.Conn.Write(pipeline); err != nil {
			t.Fatal(err)
		}
		before := length()
		follower.restart()
		if after := length(); after < before {
			t.Fatalf("a client saw %d transactions, of which %d survived", before, after)
		}
		for range 4 * transactions {
			primary.Receive()
		}
	}
	primary.AwaitFollower()
	primary.RequireFullSyncs(1)
	if got := length(); got != rounds*transactions {
		t.Errorf("%d transactions were applied", got)
	}
}
