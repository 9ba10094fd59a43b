package crash

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/grammar"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

const (
	crashWriters = 4
	maxPipeline  = 16
	// marksDB holds, for each writer, the number of the command that it was about
	// to run. That leaves just two states to compare after a crash: with that
	// command, and without.
	marksDB = "15"
)

// crashWriter owns a database, and sends it commands from the grammars.
type crashWriter struct {
	db          string
	rng         *rand.Rand
	generator   *workload.Generator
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
	w := &crashWriter{db: strconv.Itoa(db), rng: rand.New(rand.NewPCG(*workload.Seed, uint64(db))), model: model.Connect(), first: 1}
	w.generator = workload.NewGenerator(t, w.rng, *workload.OnlyGrammars)
	w.model.Must("SELECT", w.db)
	w.largeWrites = workload.LargeWrites(t)
	return w
}

func (w *crashWriter) nextCommand() []string {
	if w.rng.IntN(12) == 0 {
		return w.largeWrites[w.rng.IntN(len(w.largeWrites))].Generate(w.rng)
	}
	for {
		if args := w.generator.Next(); workload.Repeatable(args) && (!w.realClock || !workload.ReadsClock(args)) {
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
		if args := w.nextCommand(); !slices.Contains([]string{"exec", "discard"}, workload.CommandName(args)) {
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
	// membersReplayed counts the members of loose leaves that recoveries took from the log.
	membersReplayed int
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
	if load.runs++; load.runs%2 == 1 {
		operator := harness.Connect(load.t, address)
		harness.Loosen(operator)
		_ = operator.Conn.Close() // It has had its reply.
	}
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
