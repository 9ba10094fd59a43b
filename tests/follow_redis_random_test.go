package tests

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

// TestFollowingRandomCommands has cairn follow a server that runs the differential test's
// commands, through broken links and restarts, and compares all their data now and then.
func TestFollowingRandomCommands(t *testing.T) {
	for i, run := range []struct {
		name, program, diskless string
		start                   func(*testing.T, *redisPrimary) restartable
		unlike                  *regexp.Regexp
	}{
		{"Redis from its disk, short of memory", "redis-server", "no", startEmbeddedFollower, tokenCounts},
		{"diskless Redis, with kills", "redis-server", "yes", startKilledFollower, tokenCounts},
		{"Valkey", "valkey-server", "yes", startEmbeddedFollower, valkeyDiffers},
	} {
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(*seed, uint64(i)))
			primary := startRedisPrimary(t, run.program, "--repl-diskless-sync", run.diskless, "--repl-backlog-size", "256mb")
			p := &pair{t: t, protocol: "2", db: "0", rng: rng, replayed: true, redis: harness.Connect(t, primary.Address)}
			p.generator = newGenerator(t, rng, *onlyGrammars, moduleGroup)
			writer, total := harness.Connect(t, primary.Address), *commandCount/4
			for range total / 10 {
				p.sendToPrimary(writer)
			}
			witness := startRedisPrimary(t, run.program)
			primary.lead(witness.Client)
			follower, fullSyncs := run.start(t, primary), 2
			primary.followers = 2
			primary.awaitFollower()
			for p.sent = 1; p.sent <= total; p.sent++ {
				p.sendToPrimary(writer)
				switch at := p.sent % (3 * compareDataEvery); {
				case at%compareDataEvery == 0 || p.sent == total:
					primary.Must("EVAL", keepWhatExpiresSoon, "0")
					primary.awaitFollower()
					p.cairn = harness.Connect(t, follower.address())
					p.compareFollower(witness.Client, run.unlike)
					primary.requireFullSyncs(fullSyncs)
				case at == compareDataEvery/2:
					primary.Must("CLIENT", "KILL", "TYPE", "replica")
				case at == compareDataEvery*3/2:
					follower.restart()
				case at == compareDataEvery*5/2 && p.sent/(3*compareDataEvery)%4 == 0:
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
local function soon(left) return left >= 0 and left < 300000 end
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
	switch commandName(args) {
	case "bitfield": // It can grow the string although it fails, and is then not sent.
		return !hasOption(args, "FAIL")
	case "xadd", "xtrim":
		return !hasOption(args, "~") || !hasOption(args, "MINID") || !hasOption(args, "ACKED") && !hasOption(args, "DELREF")
	case "zrangestore": // Valkey counts a negative offset from the end, and names have no order among mixed scores.
		return !follows(args, "LIMIT", func(n int64) bool { return n < 0 }) && (!byLex(args) || len(args) > 2 && strings.HasPrefix(args[2], "lex"))
	case "hsetex": // Valkey takes such a key for the option when it rewrites the command.
		return len(args) < 2 || !strings.EqualFold(args[1], "FIELDS")
	case "hgetdel":
		return len(args) < 3 || strings.EqualFold(args[2], "FIELDS")
	}
	return true
}

// sendToPrimary sends a command, alone or in a script, or a transaction. It ignores the replies.
func (p *pair) sendToPrimary(writer *harness.Client) {
	next := func() []string {
		for {
			if args := p.generator.next(); replaysAlike(args) && isSentFaithfully(args) {
				p.recent = append(p.recent[max(0, len(p.recent)-7):], args)
				return args
			}
		}
	}
	args := next()
	if p.rng.IntN(20) == 0 {
		args = append([]string{"EVAL", "return redis.call(unpack(ARGV))", "0"}, args...)
	}
	if reply := writer.Do(args...); commandName(args) == "multi" && !reply.IsError() {
		for p.rng.IntN(6) > 0 {
			if queued := next(); !hangsInTransaction(queued) {
				writer.Do(queued...)
			}
		}
		writer.Do("EXEC")
	}
}

// compareFollower holds a stream's groups and counters to those of witness, the primary's
// replica of its own kind, since a primary does not send every change of them.
func (p *pair) compareFollower(witness *harness.Client, unlike *regexp.Regexp) {
	replicas := *p
	replicas.redis = witness
	for db := range 16 {
		p.compare("SELECT", strconv.Itoa(db))
		witness.Must("SELECT", strconv.Itoa(db))
		for _, key := range p.compare("KEYS", "*").Texts() {
			p.compare("PEXPIRETIME", key)
			kind := p.compare("TYPE", key).Text
			reads := valueReads(kind, key)
			if kind == "stream" {
				replicas.compareStreamWithout(unlike, key)
				reads = [][]string{{"XRANGE", key, "-", "+"}}
			}
			for _, args := range reads {
				p.compare(args...)
			}
		}
	}
	p.compare("FUNCTION", "LIST", "WITHCODE")
}

// restartable is a cairn that follows a Redis.
type restartable struct {
	address func() string
	restart func()
}

func startEmbeddedFollower(t *testing.T, primary *redisPrimary) restartable {
	e := harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.Replication.Primary = harness.TinyMemory, strings.Replace(primary.Address, ":", " ", 1)
	})
	return restartable{e.Address, e.Restart}
}

func startKilledFollower(t *testing.T, primary *redisPrimary) restartable {
	dir, args := harness.TempDir(t), []string{"--replicaof", strings.Replace(primary.Address, ":", " ", 1)}
	process := startBinary(t, dir, args...)
	return restartable{func() string { return process.Address }, func() {
		process.Kill()
		process = startBinary(t, dir, args...)
	}}
}

// TestKilledFollowerAppliesEachCommandOnce kills cairn while it is behind, in a database
// that the resumed stream does not select again.
func TestKilledFollowerAppliesEachCommandOnce(t *testing.T) {
	t.Parallel()
	const rounds, transactions = 5, 10_000
	primary := startRedisPrimary(t, "redis-server", "--repl-backlog-size", "64mb")
	follower := startKilledFollower(t, primary)
	primary.awaitFollower()
	primary.Must("SELECT", "5")
	pipeline := []byte(strings.Repeat(logged("MULTI", "INCR a", "RPUSH list x", "EXEC"), transactions))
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
	primary.awaitFollower()
	primary.requireFullSyncs(1)
	if got := length(); got != rounds*transactions {
		t.Errorf("%d transactions were applied", got)
	}
}
