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
	// duration makes the step timed. Later steps do not depend on such a step, so it may be skipped, or fail.
	duration time.Duration
	pace     float64 // Operations offered in a second. 0 is as many as the server takes.
	hits     bool    // A null or an empty reply is an error.
	// beside are more clients, which must finish too.
	beside *step
	// listens makes each connection send the operation once, and then read one
	// message for each operation.
	listens bool
	// settled first lets the server finish its background work.
	settled bool
	// cold keeps the server's data out of the page cache.
	cold bool
	// action replaces the sending of operations.
	action func(*node, step) (outcome, error)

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
	err          error
}

// perSecond is the one unit of which more is better.
const perSecond = "/s"

func (b *bench) run() error {
	ran := false
	for _, s := range b.suites() {
		if s = b.narrow(s); len(s.field) > 0 && len(s.scenarios) > 0 {
			b.runSuite(s)
			ran = true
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
	narrowed := suite{name: s.name}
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

func (b *bench) runSuite(s suite) {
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
		if err != nil && (step.duration == 0 || !errors.As(err, new(refusal)) && n.restart() != nil) {
			break
		}
	}
	return outcomes
}

func (n *node) perform(s step) (o outcome, err error) {
	if s.settled {
		n.settle()
	}
	if s.cold {
		stop, err := keepEvicted(n.dir)
		if err != nil {
			return o, err
		}
		defer stop()
	}
	before := cpuTime(n.PID())
	if s.action != nil {
		o, err = s.action(n, s)
	} else {
		o, err = n.load(s, nil)
	}
	o.cpu, o.budget = cpuTime(n.PID())-before, n.budget
	// Taken last, so that a row's peak includes the settling before it.
	o.rss = cmp.Or(o.rss, takePeakRSS(n.PID()))
	return o, err
}
