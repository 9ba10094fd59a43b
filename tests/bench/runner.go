package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// suite is the scenarios of one table.
type suite struct {
	name      string
	title     string      // Of its line in the chart, unless a step has its own.
	field     []contender // The ratios are for the first.
	scenarios []scenario
	meanFloor float64 // The least geometric mean of the rates' ratios that cairn should reach.
	// memoryLeft is the megabytes of the machine's memory that are not taken away
	// meanwhile. 0 is all of it. Only a -run that names such a suite selects it.
	memoryLeft int
}

// scenario is steps that run one after the other on the same data.
type scenario struct {
	steps   []step
	without string // A server that is left out.
	// keptAs names the folder under -keep that holds what the first step loads.
	keptAs string
	// afresh runs the whole scenario in each turn, on a new server with no other one
	// up. It is for steps that use their data up, or that depend on the wall clock.
	afresh bool
	// apart runs the whole scenario on one server after the other, with no other one up.
	apart bool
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
	affirms  bool          // So is a reply of 0 to an operation's first command.
	// beside are more clients, which must finish too.
	beside *step
	// listens makes each connection send the operation once, and then read one
	// message for each operation.
	listens bool
	// settled first lets the server finish its background work.
	settled bool
	// warm reads the server's data into the page cache before each turn, as settled does too.
	warm bool
	// metered counts the bytes that the server writes and reads.
	metered bool
	// pays makes a metered step last until the background work that it caused is done.
	// That counts in its bytes and CPU time, though not in its rate.
	pays bool
	// watched makes the figure the longest wait of a light client meanwhile.
	watched bool
	// action replaces the sending of operations.
	action func(*node, step) (outcome, error)

	division division
	resumed  bool // It is a slice other than the first.
	// review sees what each server measured over all turns, and may add a remark.
	review func(contender, *outcome)

	title   string // Of its line in the chart.
	floors  floors
	ceiling float64 // The most that cairn's figure should be.
	// The most that cairn should have, as multiples of a peer's.
	mostWritten, mostP99 float64
}

// floors are the least ratios that cairn should reach, by peer.
type floors map[string]float64

// outcome is what a step measured. Without a unit, it measured nothing.
type outcome struct {
	figure       float64
	unit         string
	turns        []float64 // The figure of each.
	operations   int
	next         int           // The number of the operation that would follow.
	p99, longest time.Duration // Of a pipeline's round trip.
	cpu          time.Duration // The server's.
	traffic      traffic       // Of a metered step.
	rss, budget  float64       // The peak, and cairn's maxmemory, in MB.
	remark       string
	target       string // What the remark's figure should be.
	missed       bool   // The remark tells of a missed target.
	err          error
}

func (o outcome) failed() bool { return o.err != nil }

func (o *outcome) addRemark(remark string) { o.remark = strings.TrimPrefix(o.remark+", "+remark, ", ") }

// perSecond is the one unit of which more is better.
const perSecond = "/s"

func inSeconds(d time.Duration) outcome { return outcome{figure: d.Seconds(), unit: " s"} }

func inMilliseconds(d time.Duration) outcome { return outcome{figure: d.Seconds() * 1e3, unit: " ms"} }

func (b *bench) run() error {
	ran := false
	for _, s := range b.suites() {
		if s = b.narrow(s); len(s.field) > 0 && len(s.scenarios) > 0 {
			ran = true
			if err := b.runSuite(s); err != nil {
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
	narrowed := s
	narrowed.field, narrowed.scenarios = nil, nil
	if s.memoryLeft > 0 && !strings.Contains(b.selected.String(), s.name) {
		return narrowed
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
	if len(narrowed.scenarios) > 0 {
		narrowed.field = slices.DeleteFunc(b.choose(s.field), b.lacksTLS)
	}
	return narrowed
}

// choose leaves the contenders that -servers names, and adds those of -baseline
// with the settings of the first, which is cairn.
func (b *bench) choose(field []contender) (chosen []contender) {
	for i, c := range field {
		if slices.Contains(b.servers, c.name) || c.program == "cairn" && slices.Contains(b.servers, "cairn") {
			chosen = append(chosen, c)
		}
		if i > 0 {
			continue
		}
		for number, binary := range b.baselines {
			c.name, c.baseline = fmt.Sprint("baseline", number+1), binary
			chosen = append(chosen, c)
		}
	}
	return chosen
}

func (b *bench) runSuite(s suite) error {
	var held *holder
	if s.memoryLeft > 0 {
		var err error
		if held, err = holdMemory(s.memoryLeft); err != nil {
			return err
		}
		defer held.release()
	}
	r := b.beginReport(s)
	for _, scenario := range s.scenarios {
		rows := b.measure(s.field, scenario)
		if held != nil && held.ended() {
			return errors.New("the process that held the memory was killed, so a server needed more than was left")
		}
		for _, row := range rows {
			for i, o := range row.outcomes {
				if o.failed() && s.field[i].program == "cairn" {
					b.failures++
				}
			}
			r.add(row)
		}
	}
	r.end()
	return b.record(r)
}

func (n *node) perform(s step) (o outcome, err error) {
	if s.settled && !s.resumed {
		n.settle(1)
	}
	if s.settled {
		if err := warm(n.dir); err != nil {
			return o, err
		}
	}
	if s.watched {
		o, err = n.watch(s)
	} else {
		o, err = n.act(s)
	}
	o.budget = n.budget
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
