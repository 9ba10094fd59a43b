package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// suite is the scenarios of one table.
type suite struct {
	name      string
	title     string      // Of its line in the chart, unless a step has its own.
	field     []contender // The ratios are for the first.
	scenarios []scenario
}

// scenario is steps that run one after the other on the same data.
type scenario struct {
	steps   []step
	without string // A server that is left out.
	// keptAs names the folder under -keep that holds what the first step loads.
	keptAs string
}

// step is operations spread over connections, or some other action.
type step struct {
	name      string // Of its row. Empty for a step that only prepares.
	operation string // A template.
	// The defaults are those of the flags.
	operations, connections, pipeline int
	from                              int // The number of the first operation.
	// duration makes the step timed. Later steps do not depend on such a step, so it may be skipped, or fail.
	duration time.Duration
	pace     float64       // Operations offered in a second. 0 is as many as the server takes.
	pause    time.Duration // Between a connection's pipelines.
	hits     bool          // A null or an empty reply is an error.
	// beside are more clients, which must finish too.
	beside *step
	// listens makes each connection send the operation once, and then read one
	// message for each operation.
	listens bool
	// settled first lets the server finish its background work.
	settled bool
	// cold keeps the server's data out of the page cache.
	cold bool
	// watched makes the figure the longest wait of a light client meanwhile.
	watched bool
	// action replaces the sending of operations.
	action func(*node, step) (outcome, error)

	title   string // Of its line in the chart.
	floors  floors
	ceiling float64 // The most that cairn's figure should be.
}

// floors are the least ratios that cairn should reach, by peer.
type floors map[string]float64

// outcome is what a step measured. Without a unit, it measured nothing.
type outcome struct {
	figure       float64
	unit         string
	operations   int
	p99, longest time.Duration // Of a pipeline's round trip.
	cpu          time.Duration // The server's.
	rss, budget  float64       // The peak, and cairn's maxmemory, in MB.
	remark       string
	missed       bool // The remark tells of a missed target.
	err          error
}

// perSecond is the one unit of which more is better.
const perSecond = "/s"

func inSeconds(d time.Duration) outcome { return outcome{figure: d.Seconds(), unit: " s"} }

func inMilliseconds(d time.Duration) outcome { return outcome{figure: d.Seconds() * 1e3, unit: " ms"} }

func (b *bench) run() error {
	ran := false
	for _, s := range b.suites() {
		if s = b.narrow(s); len(s.field) > 0 && len(s.scenarios) > 0 {
			ran = true
			if err := b.record(b.runSuite(s)); err != nil {
				return err
			}
		}
	}
	if !ran {
		return errors.New("-run and -servers leave nothing to measure")
	}
	if b.failures > 0 {
		return fmt.Errorf("cairn failed in %d steps", b.failures)
	}
	return nil
}

// narrow leaves what the flags select, and the steps that it may depend on.
func (b *bench) narrow(s suite) suite {
	narrowed := suite{name: s.name, title: s.title}
	for _, c := range s.field {
		if slices.Contains(b.programs, c.program) {
			narrowed.field = append(narrowed.field, c)
		}
	}
	for _, scenario := range s.scenarios {
		var steps []step
		needed := 0
		for _, step := range scenario.steps {
			if step.name != "" && b.selected.MatchString(s.name+"/"+step.name) {
				steps = append(steps, step)
				needed = len(steps)
			} else if step.duration == 0 {
				steps = append(steps, step)
			}
		}
		if scenario.steps = steps[:needed]; needed > 0 {
			narrowed.scenarios = append(narrowed.scenarios, scenario)
		}
	}
	return narrowed
}

func (b *bench) runSuite(s suite) *report {
	r := beginReport(s)
	for _, scenario := range s.scenarios {
		rows := make([]row, len(scenario.steps))
		for _, c := range s.field {
			for i, o := range b.measure(c, scenario) {
				rows[i].step, rows[i].outcomes = scenario.steps[i], append(rows[i].outcomes, o)
				if o.err != nil && c.program == "cairn" {
					b.failures++
				}
			}
		}
		for _, row := range rows {
			r.add(row)
		}
	}
	r.end()
	return r
}

// measure runs a scenario on a new server, and returns an outcome for each step.
func (b *bench) measure(c contender, s scenario) []outcome {
	outcomes := make([]outcome, len(s.steps))
	if c.name == s.without {
		return outcomes
	}
	n, kept := &node{contender: c, bench: b, dir: filepath.Join(b.dir, c.name)}, b.keep != "" && s.keptAs != ""
	if kept {
		n.dir = filepath.Join(b.keep, c.name+"-"+s.keptAs)
		n.crews.Store(uint64(time.Now().UnixNano())) // An earlier run's overwrites would change nothing.
	}
	marker := filepath.Join(n.dir, "LOADED")
	loaded := func() bool { _, err := os.Stat(marker); return err == nil }
	defer func() {
		if !loaded() {
			_ = os.RemoveAll(n.dir)
		}
	}()
	if outcomes[0].err = n.start(); outcomes[0].err != nil {
		return outcomes
	}
	defer n.end(kept)
	for i, step := range s.steps {
		if i == 0 && loaded() {
			continue
		}
		o, err := n.perform(step)
		if i == 0 && kept && err == nil {
			err = os.WriteFile(marker, nil, 0o600)
		}
		o.err = err
		outcomes[i] = o
		if err != nil && (step.duration == 0 || !isRefusal(err) && n.restart() != nil) {
			break
		}
	}
	return outcomes
}

func (n *node) perform(s step) (o outcome, err error) {
	if s.settled {
		n.settle(1)
	}
	if s.cold {
		stop, err := keepEvicted(n.dir)
		if err != nil {
			return o, err
		}
		defer stop()
	} else if s.settled {
		if err := warm(n.dir); err != nil {
			return o, err
		}
	}
	before := n.cpuTime()
	if s.watched {
		o, err = n.watch(s)
	} else {
		o, err = n.act(s)
	}
	o.cpu, o.budget = n.cpuTime()-before, n.budget
	o.rss = takePeakRSS(n.PID()) // Since the last step, so it includes the settling.
	if n.replica != nil {
		rss := takePeakRSS(n.replica.PID())
		o.remark += fmt.Sprintf(", RSS %.0f MB on the primary and %.0f on the replica", o.rss, rss)
		o.rss = max(o.rss, rss)
	}
	return o, err
}

func (n *node) act(s step) (outcome, error) {
	if s.action != nil {
		return s.action(n, s)
	}
	return n.load(s, nil)
}

func (n *node) watch(s step) (outcome, error) {
	stop := n.loadMeanwhile(step{operation: "SET light:{1000} {x16}; GET light:{1000}", connections: 1, pipeline: 1, pause: 5 * time.Millisecond})
	_, err := n.act(s)
	light, lightErr := stop()
	o := inMilliseconds(light.longest)
	o.p99 = light.p99
	return o, cmp.Or(err, lightErr)
}
