package tests

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/grammar"
	"cairn/tests/harness"
)

const (
	crashWriters = 4
	maxPipeline  = 16
	// marksDB holds, for each writer, the number of the command that it was about
	// to run. That leaves just two states to compare after a crash: with that
	// command, and without.
	marksDB = "15"
)

// largeWrites make and change values of many pages, which spill while they are written.
const largeWrites = `
$set = bigset{0..2}
$zset = bigzset{0..1}
$list = biglist{0..1}
$string = bigstring{0..1}
$large = $set | $zset | $list | $string | bighash
sadd $set ( {*60}{0..1500} ){100..500}
srem $set ( {*60}{0..1500} ){100..500}
( sunionstore | sdiffstore ) $set $set $set
hset bighash ( f{0..800} v{*1..200} ){50..300}
rpush $list ( {0..999}{*1..150} ){100..600}
ltrim $list {0..200} ( {400..1500} | {-300..-1} )
zadd $zset ( {0..9999} {*40}{0..1500} ){100..500}
zremrangebyrank $zset {0..200} {100..600}
zunionstore $zset 2 $zset $set
set $string {0..999}{*20000..150000}
setrange $string {0..150000} {0..999}{*1..40000}
copy $large bigcopy REPLACE
( del $large | del $large | rename $large bigcopy | del $large | del $large | flushdb )
`

// repeatable reports whether a command changes only the current database, and
// in the same way on every server.
func repeatable(args []string) bool {
	switch commandName(args) {
	case "spop", "select", "move", "swapdb", "flushall", "reset", "quit", "multi", "watch":
		return false
	case "copy":
		return !hasOption(args, "DB")
	}
	return true
}

// readsClock reports whether a command's effect depends on when it runs.
func readsClock(args []string) bool {
	return slices.ContainsFunc(args, clockWord.MatchString) // A script may call any of its arguments.
}

// clockWord also matches the stream commands that make IDs from the time, or note it.
var clockWord = regexp.MustCompile(`(?i)^(h?p?expire|p?setex|ex|px|restore.*|xreadgroup|x(auto)?claim|xnack|createconsumer|idmp.*|\*)$`)

// crashWriter owns a database, and sends it commands from the grammars.
type crashWriter struct {
	db          string
	rng         *rand.Rand
	generator   *generator
	largeWrites []grammar.Rule
	model       *harness.Client
	realClock   bool // The model runs each command later, so none may read the clock.

	// Commands are numbered from 1, through all crashes.
	sent        []atom // Since the last recovery.
	first       int    // The number of sent[0].
	ackedMark   int    // The last mark whose writing was acknowledged.
	acked, seen int    // The last command acknowledged, and the last mark that a reader saw.
}

func newCrashWriter(t *testing.T, db int, model *harness.Embedded) *crashWriter {
	w := &crashWriter{db: strconv.Itoa(db), rng: rand.New(rand.NewPCG(*seed, uint64(db))), model: model.Connect(), first: 1}
	w.generator = newGenerator(t, w.rng, *onlyGrammars)
	w.model.Must("SELECT", w.db)
	var large grammar.Grammar
	if err := large.Add("large writes", largeWrites); err != nil {
		t.Fatal(err)
	}
	w.largeWrites = large.Rules
	return w
}

func (w *crashWriter) nextCommand() []string {
	if w.rng.IntN(12) == 0 {
		return w.largeWrites[w.rng.IntN(len(w.largeWrites))].Generate(w.rng)
	}
	for {
		if args := w.generator.next(); repeatable(args) && (!w.realClock || !readsClock(args)) {
			return args
		}
	}
}

// atom is a command, or MULTI to EXEC. It must survive whole or not at all.
type atom [][]string

func (w *crashWriter) nextAtom() atom {
	if w.rng.IntN(10) > 0 {
		return atom{w.nextCommand()}
	}
	commands := atom{{"MULTI"}}
	for len(commands) < 2 || w.rng.IntN(4) > 0 {
		if args := w.nextCommand(); !slices.Contains([]string{"exec", "discard"}, commandName(args)) {
			commands = append(commands, args)
		}
	}
	return append(commands, []string{"EXEC"})
}

// write sends pipelines until the connection fails or crashed reports true.
func (w *crashWriter) write(conn *harness.Conn, crashed func() bool) {
	receive := func(replies int) bool {
		for range replies {
			if _, err := conn.Receive(); err != nil || crashed() {
				return false
			}
		}
		return true
	}
	for {
		var pipeline []byte
		from, count := w.first+len(w.sent), 1+w.rng.IntN(maxPipeline)
		for number := from; number < from+count; number++ {
			next := w.nextAtom()
			w.sent = append(w.sent, next)
			for _, args := range append(atom{{"SELECT", marksDB}, {"SET", w.db, strconv.Itoa(number)}, {"SELECT", w.db}}, next...) {
				pipeline = harness.AppendCommand(pipeline, args...)
			}
		}
		if _, err := conn.Write(pipeline); err != nil {
			return
		}
		for number := from; number < from+count; number++ {
			if !receive(2) {
				return
			}
			if w.ackedMark = number; !receive(1 + len(w.sent[number-w.first])) {
				return
			}
			w.acked = number
		}
	}
}

// watch reads the writer's mark until the connection fails or crashed reports true.
func (w *crashWriter) watch(conn *harness.Conn, crashed func() bool) {
	if _, err := conn.Do("SELECT", marksDB); err != nil {
		return
	}
	for {
		mark, err := conn.Do("GET", w.db)
		if err != nil || crashed() {
			return
		}
		w.seen = max(w.seen, int(mark.Int()))
	}
}

// crashWorkload is concurrent writers, a reader, and a server that never crashes as their model.
type crashWorkload struct {
	t       *testing.T
	writers []*crashWriter
	runs    int
}

// newCrashWorkload takes the stopped clock of the server under test, or nil if it has the real one.
func newCrashWorkload(t *testing.T, stoppedClock func() time.Time) *crashWorkload {
	model := harness.StartEmbedded(t, func(o *server.Options) {
		o.FS, o.Now, o.Config.RelaxedSync, o.Config.ReplBacklogSize = harness.NewDisk(t, o.Config.Dir), stoppedClock, true, 0
	})
	load := &crashWorkload{t: t}
	for db := range crashWriters {
		w := newCrashWriter(t, db, model)
		w.realClock = stoppedClock == nil
		load.writers = append(load.writers, w)
	}
	return load
}

// run works on a server while it calls crash. Replies count as long as crashed reports false.
func (load *crashWorkload) run(address string, crash func(), crashed func() bool) {
	var clients sync.WaitGroup
	start := func(work func(*harness.Conn, func() bool)) {
		conn := harness.Connect(load.t, address).Conn
		clients.Go(func() {
			work(conn, crashed)
			_ = conn.Close() // The server may be gone.
		})
	}
	load.runs++
	start(load.writers[load.runs%crashWriters].watch)
	for _, w := range load.writers {
		start(w.write)
	}
	crash()
	clients.Wait()
}

// commandsKept is how many commands have survived so far.
func (load *crashWorkload) commandsKept() (total int) {
	for _, w := range load.writers {
		total += w.first - 1
	}
	return total
}
