package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/contents"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// tags are hash tags, of which a cluster of two shards has one in each.
var tags = []string{"{a}", "{b}"}

// step is a transaction that writes every type. A run of them spreads each collection over pages.
func step(tag string, n int) [][]string {
	item := func(n int) string { return fmt.Sprintf("item%06d-%s", n, strings.Repeat("x", 100)) }
	number, future := strconv.Itoa(n), strconv.Itoa(7_000_000_000_000+n)
	commands := [][]string{
		{"INCR", "steps"},
		{"SET", "string" + strconv.Itoa(n%50), workload.Noise(n, 2000), "PXAT", future},
		{"APPEND", "long", item(n)},
		{"SETBIT", "bitmap", strconv.Itoa(n * 101), "1"},
		{"PFADD", "hll", number},
		{"BF.ADD", "bloom", strconv.Itoa(n % 90)},
		{"RPUSH", "list", item(n), number},
		{"LPOP", "list"},
		{"SADD", "set", item(n)},
		{"ZADD", "zset", strconv.Itoa(n * 7919 % 1000), item(n)},
		{"HSET", "hash", item(n), workload.Noise(n, n%1000), "m0", number},
		{"HPEXPIREAT", "hash", future, "FIELDS", "1", "m0"},
		{"XADD", "stream", number + "-1", "field", item(n)},
	}
	if gone := n / 3; n%3 == 0 {
		commands = append(commands, []string{"SREM", "set", item(gone)}, []string{"ZREM", "zset", item(gone)},
			[]string{"HDEL", "hash", item(gone)}, []string{"XDEL", "stream", strconv.Itoa(gone) + "-1"})
	}
	for _, args := range commands {
		args[1] = tag + args[1]
	}
	return slices.Concat([][]string{{"MULTI"}}, commands, [][]string{{"EXEC"}})
}

// writer runs the steps of one tag in order, each once, on whichever server takes them.
type writer struct {
	t     *testing.T
	tag   string
	acked atomic.Int64
}

// write returns when the server fails or refuses.
func (w *writer) write(address string, stop *atomic.Bool) {
	conn, err := harness.Dial(address)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	done, err := conn.Do("INCRBY", w.tag+"steps", "0") // Only a primary answers this.
	if err != nil || done.IsError() {
		return
	}
	if done.Int() < w.acked.Load() {
		w.t.Errorf("%s has %d steps of %s, but %d were acknowledged", address, done.Int(), w.tag, w.acked.Load())
	}
	for w.acked.Store(done.Int()); !stop.Load(); time.Sleep(5 * time.Millisecond) {
		commands := step(w.tag, int(w.acked.Load())+1)
		var pipeline []byte
		for _, args := range commands {
			pipeline = harness.AppendCommand(pipeline, args...)
		}
		if _, err := conn.Write(pipeline); err != nil {
			return
		}
		for range commands {
			if reply, err := conn.Receive(); err != nil || reply.IsError() {
				return
			}
		}
		w.acked.Add(1)
	}
}

// load is a writer for each tag.
type load struct {
	t       *testing.T
	writers []*writer
	stop    func()
}

// startLoad writes to the servers whose addresses it is given, until stop.
func startLoad(t *testing.T, addresses func() []string) *load {
	l := &load{t: t}
	var rounds []func(*atomic.Bool)
	for _, tag := range tags {
		w := &writer{t: t, tag: tag}
		l.writers = append(l.writers, w)
		rounds = append(rounds, func(stop *atomic.Bool) {
			for _, address := range addresses() {
				w.write(address, stop)
			}
		})
	}
	l.stop = workload.KeepBusy(t, rounds...)
	l.awaitMore()
	return l
}

func fixed(addresses ...string) func() []string { return func() []string { return addresses } }

func (l *load) awaitMore() {
	l.t.Helper()
	for _, w := range l.writers {
		goal := w.acked.Load() + 30
		harness.Eventually(l.t, "more steps are acknowledged", func() bool { return w.acked.Load() >= goal })
	}
}

// expectWhole requires that the servers between them hold every acknowledged step, and
// exactly what a server would that ran those steps undisturbed. The load must have stopped.
func (l *load) expectWhole(servers ...*harness.Client) {
	l.t.Helper()
	got := map[string]string{}
	for _, client := range servers {
		maps.Copy(got, contents.Read(client))
	}
	model := harness.StartEmbedded(l.t, func(o *server.Options) { o.Config.RelaxedSync = true }).Connect()
	for _, w := range l.writers {
		var done int64
		for _, client := range servers {
			done = max(done, client.Do("GET", w.tag+"steps").Int())
		}
		if done < w.acked.Load() {
			l.t.Fatalf("%d steps of %s are there, but %d were acknowledged", done, w.tag, w.acked.Load())
		}
		for n := range int(done) {
			replies := harness.DoAll(model, step(w.tag, n+1))
			if result := replies[len(replies)-1]; result.IsError() || slices.ContainsFunc(result.Items, harness.Reply.IsError) {
				l.t.Fatalf("a step gave %s", result)
			}
		}
	}
	if difference := contents.Difference(got, contents.Read(model)); difference != "" {
		l.t.Fatal(difference)
	}
}
