package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// division is how a step is spread over the turns.
type division int

const (
	// sliced gives each turn a share of the operations, or of the time.
	sliced division = iota
	// totalled is sliced, but the figure is the rate over all slices. It is for a step
	// whose slices differ in their work, so that a median would leave out the hardest.
	totalled
	// repeated runs the whole step in each turn, on the same server.
	repeated
	// once is for a figure that the machine's noise does not move.
	once
)

// turnOrder is the indexes of the contenders: forwards in one turn, and backwards
// in the next, so that a drift in the machine's speed favours none of them.
func turnOrder(contenders, turn int) []int {
	order := make([]int, contenders)
	for i := range order {
		order[i] = i
	}
	if turn%2 == 1 {
		slices.Reverse(order)
	}
	return order
}

// parts are what a server runs in each of its turns.
func (s step) parts(turns int, defaults step) []step {
	switch {
	case s.name == "" || s.division == once || turns == 1:
		return []step{s}
	case s.division == repeated:
		return slices.Repeat([]step{s}, turns)
	}
	whole := s.withDefaults(defaults)
	if s.duration == 0 { // A slice has to fill the pipeline of every connection.
		turns = max(1, min(turns, whole.operations/(whole.connections*whole.pipeline)))
	}
	parts := slices.Repeat([]step{s}, turns)
	for i := range parts {
		parts[i].resumed = i > 0
		if s.duration > 0 {
			parts[i].duration /= time.Duration(turns)
			continue
		}
		start, end := whole.operations*i/turns, whole.operations*(i+1)/turns
		parts[i].from, parts[i].operations = s.from+start, end-start
	}
	return parts
}

// after numbers a timed slice's operations on from where the server's last slice ended.
func (s step) after(earlier []outcome) step {
	if s.resumed && s.duration > 0 {
		s.from = earlier[len(earlier)-1].next
	}
	return s
}

// measure runs a scenario on the field, and returns a row for each step.
func (b *bench) measure(field []contender, s scenario) []row {
	switch {
	case s.afresh:
		return b.measureAfresh(field, s)
	case s.apart:
		return b.measureApart(field, s)
	}
	return b.measureTogether(field, s, b.turns)
}

func (b *bench) measureApart(field []contender, s scenario) []row {
	rows := b.measureTogether(field[:1], s, b.turns)
	for _, c := range field[1:] {
		for at, r := range b.measureTogether([]contender{c}, s, b.turns) {
			rows[at].outcomes = append(rows[at].outcomes, r.outcomes...)
		}
	}
	return rows
}

func (b *bench) measureAfresh(field []contender, s scenario) []row {
	samples := make([][][]row, len(field)) // By contender, turn and step.
	for turn := range b.turns {
		for _, i := range turnOrder(len(field), turn) {
			samples[i] = append(samples[i], b.measureTogether(field[i:i+1], s, 1))
		}
	}
	rows := make([]row, len(s.steps))
	for at, step := range s.steps {
		step.division = repeated
		rows[at].step = step
		for _, turns := range samples {
			var outcomes []outcome
			for _, turn := range turns {
				outcomes = append(outcomes, turn[at].outcomes[0])
			}
			rows[at].outcomes = append(rows[at].outcomes, combine(outcomes, step.division))
		}
	}
	return rows
}

// entrant is a contender's server during a scenario.
type entrant struct {
	*node
	out   bool // It takes no part in the remaining steps.
	kept  bool // Its folder lies under -keep.
	alone bool // No other server is up.
}

// measureTogether starts a server of each contender, and has them take turns at each step.
func (b *bench) measureTogether(field []contender, s scenario, turns int) []row {
	entrants, failures := make([]*entrant, len(field)), make([]error, len(field))
	for i, c := range field {
		e := b.newEntrant(c, s)
		entrants[i], e.alone = e, len(field) == 1
		if e.out {
			continue
		}
		defer e.leave()
		if failures[i] = e.start(); failures[i] == nil && s.metered() {
			failures[i] = e.calibrate()
		}
		if e.out = failures[i] != nil; !e.out {
			e.yield()
		}
	}
	var rows []row
	for at, step := range s.steps {
		samples, stopMeters := make([][]outcome, len(field)), startMeters(entrants, step)
		for turn, part := range step.parts(turns, b.defaults) {
			for _, i := range turnOrder(len(field), turn) {
				if e := entrants[i]; !e.out && !slices.ContainsFunc(samples[i], outcome.failed) && (at > 0 || !e.loaded()) {
					samples[i] = append(samples[i], e.takeTurn(part.after(samples[i])))
				}
			}
		}
		r := row{step: step}
		for _, turns := range samples {
			r.outcomes = append(r.outcomes, combine(turns, step.division))
		}
		stopMeters(r.outcomes)
		for i, e := range entrants {
			o := &r.outcomes[i]
			if at == 0 {
				o.err = cmp.Or(failures[i], o.err, e.markLoaded())
			}
			if step.review != nil && o.unit != "" && o.err == nil {
				step.review(e.contender, o)
			}
		}
		rows = append(rows, r)
	}
	return rows
}

func (b *bench) newEntrant(c contender, s scenario) *entrant {
	e := &entrant{node: &node{contender: c, bench: b, dir: filepath.Join(b.dir, c.name)},
		out: c.name == s.without, kept: b.keep != "" && s.keptAs != ""}
	if e.kept {
		e.dir = filepath.Join(b.keep, c.name+"-"+s.keptAs)
		e.crews.Store(uint64(time.Now().UnixNano())) // An earlier run's overwrites would change nothing.
	}
	return e
}

func (e *entrant) takeTurn(part step) outcome {
	if part.warm {
		_ = warm(e.dir) // A failing disk shows in the turn.
	}
	e.resume()
	defer e.yield()
	o, err := e.perform(part)
	o.err = err
	e.out = err != nil && (part.duration == 0 || !isRefusal(err) && e.restart() != nil)
	return o
}

// yield suspends the server until its next turn. Its compactions, checkpoints and
// rewrites thus go on in its own time, as if its slices had no gaps between them.
// What it has left to the kernel to write would slow the next server's syncs, so
// that is written now, in nobody's time.
func (e *entrant) yield() {
	if !e.alone {
		e.suspend()
		_ = syncFiles(e.dir) // A failing disk shows in the server's next turn.
	}
}

func (e *entrant) marker() string { return filepath.Join(e.dir, "LOADED") }

func (e *entrant) loaded() bool {
	_, err := os.Stat(e.marker())
	return err == nil
}

func (e *entrant) markLoaded() error {
	if !e.kept || e.out {
		return nil
	}
	return os.WriteFile(e.marker(), nil, 0o600)
}

func (e *entrant) leave() {
	if e.Process != nil {
		e.end(e.kept)
	}
	if !e.loaded() {
		_ = os.RemoveAll(e.dir)
	}
}
