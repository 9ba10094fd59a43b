package backup

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"cairn/remote"
	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

var rounds = flag.Int("backup-rounds", 2, "how many rounds TestEveryCoveredTimeRestoresExactly plays, each with the next seed")

const eventsPerRound = 16

// rankedMembers give a sorted set several leaves, which its writes turn loose.
const rankedMembers = 200

func rankedMember(i int) string { return fmt.Sprintf("%040d", i) }

// era is the time from one write to the next.
type era struct {
	from Time
	// states has more than one if a node took a write that was later given up, which a backup may or may not have.
	states []string
}

// world is a primary and a replica, their backups, and what their data has been at each time.
type world struct {
	*fixture
	random           *rand.Rand
	objects          *inMemory
	primary, replica *node
	// socket is a link to that of the node which is backed up.
	socket        string
	target        *node
	stopFollowing func() *record
	// maxSkew is how far a node's clock may be from the test's.
	maxSkew Time
	async   bool
	eras    []era
	writes  int
	checked int
}

// Each round mixes writes, following, failovers, full syncs, restores, restarts and pruning. At its
// end, and at moments in between, each covered time between two writes must restore to the state of that time.
func TestEveryCoveredTimeRestoresExactly(t *testing.T) {
	logging.Disable() // The client would log each failure to reach a stopped node.
	restores := 0
	for round := range uint64(*rounds) {
		t.Run(fmt.Sprint("seed ", *workload.Seed+round), func(t *testing.T) {
			w := newWorld(t, *workload.Seed+round)
			events := []func(){
				w.writeSome, w.writeSome, w.idle, w.backUpOnce, w.toggleFollowing, w.toggleFollowing, w.restart,
				w.loseThePrimary, w.splitTheBrain, w.promoteByMistake, w.restoreAndGoOn, w.outrunTheBacklog,
			}
			for range eventsPerRound {
				events[w.random.IntN(len(events))]()
				w.checkSince(max(0, len(w.eras)-2)) // Pruning may take them before the end.
			}
			w.finish()
			restores += w.checked
		})
	}
	t.Logf("%d rounds compared %d restores", *rounds, restores)
}

func newWorld(t *testing.T, seed uint64) *world {
	objects := &inMemory{objects: map[string][]byte{}}
	w := &world{fixture: &fixture{t: t, dest: objects}, random: rand.New(rand.NewPCG(seed, 1)), objects: objects}
	w.clock.Store(1_700_000_000_000)
	w.socket, w.async = filepath.Join(harness.TempDir(t), "socket"), w.oneIn(2)
	if w.oneIn(3) {
		w.maxSkew = 3000
	}
	w.startNodes(func(*server.Options) {})
	w.fill("filler", 20)
	for i := range rankedMembers {
		w.Must("ZADD", "ranked", "0", rankedMember(i))
	}
	w.eras = []era{{0, []string{stateOf(w.Client)}}}
	w.replica.catchUp(w.primary)
	w.backUpOnce()
	w.toggleFollowing()
	return w
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) note(format string, args ...any) {
	w.t.Helper()
	w.t.Logf("%s: %s", w.now(), fmt.Sprintf(format, args...))
}

func quiet(o *server.Options) { o.Log = slog.New(slog.DiscardHandler) }

func (w *world) startNodes(first func(*server.Options)) {
	small := func(o *server.Options) {
		o.Config.MaxMemory, o.Config.ReplBacklogSize, o.Config.Replication.AckTimeout = harness.TinyMemory, 200<<10, 100*time.Millisecond
		harness.AllowDebug(o)
		if w.async {
			o.Config.Replication.Ack = "async"
		}
	}
	w.primary, w.replica = startNode(w.t, &w.clock, small, quiet, first), startNode(w.t, &w.clock, small, quiet)
	for _, n := range []*node{w.primary, w.replica} {
		n.skew.Store(w.random.Int64N(2*int64(w.maxSkew)+1) - int64(w.maxSkew))
	}
	w.Client = w.primary.Client
	w.replica.follow(w.primary)
	w.aimAt(w.primary)
}

func (w *world) aimAt(n *node) {
	must(w.t, os.Symlink(n.server.Address(), w.socket+".new"))
	must(w.t, os.Rename(w.socket+".new", w.socket))
	w.target = n
}

func (w *world) job() Job {
	w.aimAt([]*node{w.primary, w.primary, w.replica}[w.random.IntN(3)])
	keep := []Retention{{}, {}, {Bases: 1}, {Bases: 3}, {Age: time.Minute}}[w.random.IntN(5)]
	job := Job{Server: remote.Server{Address: w.socket}, To: w.dest, Full: w.oneIn(4), Keep: keep}
	w.note("of the primary: %v, full: %v, keeping %+v", w.target == w.primary, job.Full, keep)
	return job
}

func stateOf(c *harness.Client) string {
	return fmt.Sprint(c.Must("GET", "text").Text, c.Must("LRANGE", "list", "0", "-1").Texts(), c.Must("HGETALL", "hash").Texts(),
		c.Must("ZRANGE", "ranked", "(0", "+inf", "BYSCORE", "WITHSCORES").Texts(), c.Must("DBSIZE").Int())
}

// pass moves the clock, and gives a follower a chance to see it.
func (w *world) pass(atMost time.Duration) {
	w.clock.Add(10 + w.random.Int64N(atMost.Milliseconds()))
	if w.stopFollowing != nil && !w.oneIn(3) {
		time.Sleep(10 * time.Millisecond)
	}
}

// writeTo logs edits, which give other data if they are replayed on any but the right state.
func (w *world) writeTo(n *node) (at Time, state string) {
	w.pass(8 * time.Second)
	w.writes++
	harness.Loosen(n.Client)
	for _, command := range [][]string{
		{"MULTI"}, {"ZINCRBY", "ranked", "1", rankedMember(w.random.IntN(rankedMembers))},
		{"APPEND", "text", fmt.Sprint(w.writes, " ")}, {"RPUSH", "list", strings.Repeat("x", w.random.IntN(3))},
		{"HINCRBY", "hash", fmt.Sprint(w.random.IntN(3)), "1"}, {"SET", fmt.Sprint("key", w.writes), strings.Repeat("v", w.random.IntN(600))}, {"EXEC"},
	} {
		n.Must(command...)
	}
	at, state = w.now(), stateOf(n.Client)
	w.note("write %d", w.writes)
	w.pass(time.Second)
	return at, state
}

func (w *world) write() {
	at, state := w.writeTo(w.primary)
	w.eras = append(w.eras, era{at, []string{state}})
}

// writeInVain writes to a node whose data will be given up.
func (w *world) writeInVain(n *node) {
	at, state := w.writeTo(n)
	w.eras = append(w.eras, era{at, append([]string{state}, w.eras[len(w.eras)-1].states...)})
}

func (w *world) writeSome() {
	for range 1 + w.random.IntN(2) {
		w.write()
	}
	w.replica.catchUp(w.primary)
}

func (w *world) idle() {
	w.clock.Add(idleInterval.Milliseconds())
	w.pass(40 * time.Second)
}

func (w *world) backUpOnce() {
	if w.stopFollowing == nil {
		w.note("a backup")
		var r record
		must(w.t, w.job().Run(w.t.Context(), &r))
		w.requireNoDamage(&r)
	}
}

// requireNoDamage is needed since a backup that takes a sound log for damaged goes on with a new base.
func (w *world) requireNoDamage(r *record) {
	if strings.Contains(r.warnings, storage.ErrCorrupt.Error()) {
		w.t.Errorf("sound data was taken for damaged:\n%s", r.warnings)
	}
}

func (w *world) toggleFollowing() {
	if w.stopFollowing != nil {
		r := w.stopFollowing()
		w.note("following has ended:\n%s", r.warnings)
		w.requireNoDamage(r)
		w.stopFollowing = nil
		return
	}
	w.note("following")
	before := w.open().last
	w.stopFollowing = w.follow(w.job())
	harness.Eventually(w.t, "it has taken a step", func() bool { return w.frozen().last > before })
	w.settle()
}

func (w *world) frozen() *Repository {
	r, err := Open(w.t.Context(), w.objects.clone())
	must(w.t, err)
	return r
}

// settle waits until a follower has the log of its node.
func (w *world) settle() {
	if w.stopFollowing != nil {
		harness.Eventually(w.t, "the follower has caught up", func() bool {
			end := w.frozen().head.Chain.End
			return end.Position == int64(w.target.offset()) && end.History == w.target.Info("master_replid")
		})
	}
}

func (w *world) restart() {
	n := []*node{w.primary, w.replica}[w.random.IntN(2)]
	w.note("a restart, of the primary: %v", n == w.primary)
	if w.oneIn(2) {
		n.crash()
	}
	n.server.Stop()
	if w.idle(); n == w.replica {
		w.write()
	}
	n.start()
	w.replica.catchUp(w.primary)
}

// backUpUnaware takes a backup of a node that does not know of the writes elsewhere.
func (w *world) backUpUnaware(n *node) {
	if w.idle(); w.stopFollowing == nil {
		w.aimAt(n)
		must(w.t, Job{Server: remote.Server{Address: w.socket}, To: w.dest}.Run(w.t.Context(), &record{}))
	}
}

// rejoin has the backups learn which log has lasted.
func (w *world) rejoin() {
	w.replica.follow(w.primary)
	w.backUpOnce()
	w.settle()
}

func (w *world) loseThePrimary() {
	w.note("the primary is lost, and returns")
	w.primary.crash()
	w.primary, w.replica = w.replica, w.primary
	w.primary.promote()
	w.write()
	w.replica.start()
	w.backUpUnaware(w.replica)
	w.checkSince(len(w.eras) - 1)
	w.rejoin()
}

func (w *world) splitTheBrain() {
	w.note("a failover, while the old primary takes writes")
	w.primary, w.replica = w.replica, w.primary
	w.primary.promote()
	if w.oneIn(2) {
		w.writeInVain(w.replica)
	}
	w.write()
	// Only by clocks that differ can this write seem to come before the new primary's.
	_, late := w.writeTo(w.replica)
	if before := &w.eras[len(w.eras)-2]; w.maxSkew > 0 {
		before.states = append(before.states, late)
	}
	w.backUpUnaware(w.replica)
	w.rejoin()
}

func (w *world) promoteByMistake() {
	w.note("the replica is promoted by mistake")
	w.replica.promote()
	if w.oneIn(2) {
		w.writeInVain(w.replica)
	}
	w.write()
	w.backUpUnaware(w.replica)
	w.rejoin()
}

func (w *world) outrunTheBacklog() {
	w.note("the replica falls behind the backlog")
	w.replica.server.Stop()
	for range 8 {
		w.primary.Must("SET", "filler0", strings.Repeat("x", 100_000))
	}
	w.primary.Must("SET", "filler0", "x")
	w.write()
	w.replica.start()
	w.replica.catchUp(w.primary)
}

func (w *world) restoreAndGoOn() {
	r := w.frozen()
	spans := r.Covered()
	if len(spans) == 0 {
		return
	}
	span := spans[w.random.IntN(len(spans))]
	at := span.From + Time(w.random.Int64N(int64(span.To-span.From)+1))
	w.note("both nodes give way to a restore of %s", at)
	w.replica.server.Stop()
	w.primary.server.Stop()
	w.pass(time.Second)
	w.startNodes(w.restoring(r, at))
	state := stateOf(w.primary.Client)
	w.require(at, state)
	w.eras = append(w.eras, era{w.now(), []string{state}})
	w.pass(time.Second)
	w.settle()
}

// restoring has a server begin with the state of a time.
func (w *world) restoring(r *Repository, at Time) func(*server.Options) {
	return func(o *server.Options) {
		o.FS = harness.NewDisk(w.t, o.Config.Dir)
		into := storage.Options{Dir: o.Config.Dir, FS: o.FS, Log: o.Log, Now: func() time.Time { return time.UnixMilli(w.clock.Load()) }}
		into.MemoryBytes = harness.TinyMemory
		_, err := r.Restore(w.t.Context(), at, into, &record{})
		must(w.t, err)
	}
}

func (w *world) stateAt(r *Repository, at Time) string {
	restored := harness.StartEmbedded(w.t, quiet, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory }, w.restoring(r, at))
	defer restored.Stop()
	w.checked++
	return stateOf(restored.Connect())
}

// require allows for the nodes' clocks, and for the one millisecond by which a write just after a step is dated later.
func (w *world) require(at Time, state string) {
	w.t.Helper()
	var allowed []string
	for i, e := range w.eras {
		if e.from <= at+w.maxSkew && (i+1 == len(w.eras) || w.eras[i+1].from >= at-w.maxSkew) {
			allowed = append(allowed, e.states...)
		}
	}
	if !slices.Contains(allowed, state) {
		w.t.Fatalf("%s restores to\n%s, want one of\n%s\nchains: %+v", at, state, strings.Join(allowed, "\n"), w.frozen().Chains)
	}
}

// checkSince restores both ends of every covered part of the eras from one on, in each chain.
func (w *world) checkSince(first int) {
	r := w.frozen()
	var times []Time
	for i := first; i < len(w.eras); i++ {
		for _, c := range r.Chains {
			from, to := max(c.Start.Time, w.eras[i].from+1), c.End.Time
			if i+1 < len(w.eras) {
				to = min(to, w.eras[i+1].from-1)
			}
			if from <= to {
				times = append(times, from, to)
			}
		}
	}
	slices.Sort(times)
	for _, at := range slices.Compact(times) {
		w.require(at, w.stateAt(r, at))
	}
}

func (w *world) finish() {
	if w.stopFollowing != nil {
		w.toggleFollowing()
	}
	w.checkSince(0)
	must(w.t, w.verify())

	// Truthfulness must not come from covering nothing.
	w.write()
	w.replica.catchUp(w.primary)
	w.idle()
	w.clock.Add(2 * int64(w.maxSkew))
	w.primary.Must("CONFIG", "SET", "replica-ack-timeout", "60000")
	w.aimAt(w.primary)
	must(w.t, Job{Server: remote.Server{Address: w.socket}, To: w.dest}.Run(w.t.Context(), &record{}))
	present := w.now() + Time(w.primary.skew.Load())
	for _, at := range []Time{present, Latest} {
		if got, want := w.stateAt(w.frozen(), at), stateOf(w.primary.Client); got != want {
			w.t.Fatalf("%s restores to\n%s, want\n%s", at, got, want)
		}
	}
}
