package migration

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/contents"
	"cairn/tests/differential"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

// TestFeedingRandomCommands has a Redis and a Valkey follow a cairn that runs the differential test's commands,
// through broken links and restarts. cairn's clock jumps. Where it is ahead, nothing expires for the replica unless
// cairn says so. Where it is behind, most deadlines have passed when the replica hears of them, as after a long lag.
func TestFeedingRandomCommands(t *testing.T) {
	const compareEvery, year = 500, 365 * 24 * time.Hour
	for i, run := range []struct {
		program string
		ahead   time.Duration
	}{{"redis-server", year}, {"redis-server", -10 * year}, {"valkey-server", year}, {"valkey-server", -10 * year}} {
		program := run.program
		t.Run(fmt.Sprint(program, " ", run.ahead), func(t *testing.T) {
			t.Parallel()
			rng := rand.New(rand.NewPCG(*workload.Seed, uint64(i)))
			var clock atomic.Int64
			clock.Store(time.Now().Add(run.ahead).UnixMilli())
			cairn := peers.StartPeer(t, harness.AllowDebug, func(o *server.Options) {
				o.Config.MaxMemory, o.Config.RelaxedSync = harness.TinyMemory, true
				o.Now = func() time.Time { return time.UnixMilli(clock.Load()) }
			})
			harness.Loosen(cairn.Client)
			replica := peers.StartRedisPrimary(t, program)
			peers.Follow(replica.Client, cairn.TCPAddress)
			g := workload.NewGenerator(t, rng, *workload.OnlyGrammars, workload.ModuleGroup)
			writer, total := &randomWriter{Client: cairn.Connect(), rng: rng, next: g.Next}, *workload.CommandCount/6
			if program == "valkey-server" {
				writer.next = func() []string { return suitedToValkey(g, rng) }
			}
			for sent := 1; sent <= total; sent++ {
				writer.send()
				if rng.IntN(50) == 0 {
					clock.Add(rng.Int64N(1 << rng.IntN(24)))
				}
				switch at := sent % (20 * compareEvery); {
				case at%compareEvery == 0 || sent == total:
					if run.ahead < 0 { // The replica hides from readers what it takes for expired.
						cairn.Must("EVAL", keepWhatExpiresSoon, "0", strconv.FormatInt(11*year.Milliseconds(), 10))
					}
					awaitSameData(t, cairn.Client, replica.Client, writer.recent...)
					writer.recent = nil
				case at == compareEvery*5/2:
					cairn.Must("CLIENT", "KILL", "TYPE", "replica")
				case at == compareEvery*15/2:
					cairn.RestartAndConnect()
					harness.Loosen(cairn.Client)
					writer.Client = cairn.Connect()
				}
			}
			// A replica logs each command that fails. Only a token that cairn has forgotten sooner may.
			for line := range strings.Lines(harness.FileText(t, replica.LogPath)) {
				if strings.Contains(line, "CRITICAL") && !strings.Contains(line, "IID already exists") {
					t.Error(line)
				}
			}
			t.Logf("since its last start, %s full and %s partial syncs, %s bytes of commands",
				cairn.Info("sync_full"), cairn.Info("sync_partial_ok"), cairn.Info("redis_feed_offset"))
		})
	}
}

var onlyRedis = regexp.MustCompile(`(?i)^(xdelex|xackdel|xcfgset|restore|function restore)|^x.* (idmp|acked|delref)`)

// suitedToValkey makes rare the commands that cost Valkey a full sync, and leaves out the one whose effect it cannot hold.
func suitedToValkey(g *workload.Generator, rng *rand.Rand) []string {
	for {
		if args := g.Next(); workload.CommandName(args) != "xnack" && (!onlyRedis.MatchString(strings.Join(args, " ")) || rng.IntN(50) == 0) {
			return args
		}
	}
}

// randomWriter sends commands alone, in scripts and in transactions. It ignores the replies.
type randomWriter struct {
	*harness.Client
	rng    *rand.Rand
	next   func() []string
	recent [][]string
}

func (w *randomWriter) draw() []string {
	w.recent = append(w.recent, w.next())
	return w.recent[len(w.recent)-1]
}

func (w *randomWriter) send() {
	args := w.draw()
	if w.rng.IntN(20) == 0 {
		args = append([]string{"EVAL", "return redis.call(unpack(ARGV))", "0"}, args...)
	}
	if reply := w.Do(args...); workload.CommandName(args) == "multi" && !reply.IsError() {
		for w.rng.IntN(6) > 0 {
			if queued := w.draw(); !differential.HangsInTransaction(queued) {
				w.Do(queued...)
			}
		}
		w.Do("EXEC")
	}
}

// awaitSameData allows for the sweeper, which may yet have to delete what has expired. A failure shows the recent commands on its key.
func awaitSameData(t *testing.T, cairn, replica *harness.Client, recent ...[]string) {
	t.Helper()
	var difference string
	defer func() {
		if difference != "" {
			t.Logf("with seed %d, the replica's %s", *workload.Seed, difference)
		}
		for _, args := range recent {
			if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(difference, " "+arg+`" differs`) }) {
				t.Logf("%.300s", fmt.Sprintf("%.30q", args))
			}
		}
	}()
	harness.Eventually(t, "the replica has the same data", func() bool {
		cairn.Must("PUBLISH", "moves the offset", "")
		if cairn.Must("WAIT", "1", "500").Int() == 0 || replica.Info("master_link_status") != "up" {
			return false
		}
		difference = contents.Difference(readPortably(replica), readPortably(cairn))
		return difference == ""
	})
}

// localFields matches the fields of XINFO that each server fills by its own layout or clock, those that Valkey lacks,
// and the lag, which Valkey works out otherwise from the same counters.
var localFields = regexp.MustCompile(`^((radix-tree|idmp|pids|iids|nacked)-.*|(seen|active)-time|lag)$`)

// readPortably is contents.Read for all databases and the functions, in a form that cairn, Redis and Valkey share.
func readPortably(c *harness.Client) map[string]string {
	values := map[string]string{}
	for _, library := range c.Must("FUNCTION", "LIST", "WITHCODE").Items {
		values["library "+harness.MapValue(library, "library_name").Text] = harness.MapValue(library, "library_code").Text
	}
	for db := range 16 {
		c.Must("SELECT", strconv.Itoa(db))
		for key, value := range readDatabasePortably(c) {
			values[fmt.Sprint(db, " ", key)] = value
		}
	}
	c.Must("SELECT", "0")
	return values
}

func readDatabasePortably(c *harness.Client) map[string]string {
	values := map[string]string{}
	for _, key := range c.Must("KEYS", "*").Texts() {
		facts := harness.DoAll(c, [][]string{{"TYPE", key}, {"PEXPIRETIME", key}})
		kind := facts[0].Text
		if kind == "none" {
			continue
		}
		replies := harness.DoAll(c, contents.Reads(kind, key))
		switch kind {
		case "set":
			replies[0] = replies[0].Sorted(1)
		case "hash":
			replies[0] = replies[0].Sorted(2)
		case "zset": // Whether a zero keeps its sign depends on how a server holds the set.
			for i := 1; i < len(replies[0].Items); i += 2 {
				if score := &replies[0].Items[i]; score.Text == "-0" {
					score.Text = "0"
				}
			}
		case "stream":
			stripFields(&replies[0], localFields)
			capTimes(&replies[0])
		}
		values[key] = fmt.Sprint(facts, replies)
	}
	return values
}

// capTimes hides the times of deliveries, since a replica puts its own in place of one in its future.
func capTimes(reply *harness.Reply) {
	if n := reply.Int(); reply.Kind == ':' && n > 1e12 && n < 1e13 {
		reply.Text = "0"
	}
	for i := range reply.Items {
		capTimes(&reply.Items[i])
	}
}
