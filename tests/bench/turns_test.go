package main

import (
	"bufio"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"cairn/tests/harness"
)

func TestTurnsAlternate(t *testing.T) {
	if got := slices.Concat(turnOrder(3, 0), turnOrder(3, 1), turnOrder(3, 2)); !slices.Equal(got, []int{0, 1, 2, 2, 1, 0, 0, 1, 2}) {
		t.Fatalf("the order is %v", got)
	}
}

func TestSlicesAddUpToTheStep(t *testing.T) {
	defaults := step{operations: 1003, connections: 5, pipeline: 2}
	for operations, want := range map[int]int{0: 5, 25: 2, 1: 1} {
		s := step{name: "counted", from: 7, operations: operations}
		parts, next := s.parts(5, defaults), s.from
		for _, part := range parts {
			if part.from != next {
				t.Errorf("a slice begins at %d, want %d", part.from, next)
			}
			next += part.operations
		}
		if whole := s.withDefaults(defaults).operations; len(parts) != want || next != s.from+whole {
			t.Errorf("%d operations became %d in %d slices, want %d slices", whole, next-s.from, len(parts), want)
		}
	}
	for d, want := range map[division]time.Duration{sliced: time.Second, repeated: 5 * time.Second} {
		if parts := (step{name: "timed", duration: 5 * time.Second, division: d}).parts(5, defaults); len(parts) != 5 || parts[4].duration != want {
			t.Errorf("division %d gives %d parts of %v", d, len(parts), parts[0].duration)
		}
	}
}

func rates(d division, figures ...float64) outcome {
	var turns []outcome
	for _, figure := range figures {
		turns = append(turns, outcome{figure: figure, unit: perSecond, operations: 1200})
	}
	return combine(turns, d)
}

func TestRatiosAreTakenWithinTurns(t *testing.T) {
	r := row{outcomes: []outcome{rates(sliced, 100, 400, 600), rates(sliced, 50, 100, 300)}}
	if r.outcomes[0].figure != 400 || r.ratio(1) != 2 || r.outcomes[0].remark != "212/s over all turns" {
		t.Errorf("the ratio is %g, of %+v", r.ratio(1), r.outcomes[0])
	}
	r = row{step{division: totalled}, []outcome{rates(totalled, 100, 400, 400), rates(totalled, 100, 100, 100)}}
	if r.outcomes[0].figure != 200 || r.ratio(1) != 2 {
		t.Errorf("the totalled ratio is %g, of %+v", r.ratio(1), r.outcomes[0])
	}
	r.outcomes[1] = combine([]outcome{r.outcomes[1], {err: errors.New("lost")}}, sliced)
	if !r.outcomes[1].failed() || r.ratio(1) != 0 {
		t.Errorf("a failed turn leaves the ratio %g", r.ratio(1))
	}
}

func TestRequestsAllocateNothing(t *testing.T) {
	// The server is another process, so that its allocations do not count.
	n := &node{Process: harness.StartRedis(t)}
	conn, err := n.dialForLoad()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	c := &crew{step: step{operations: 1000, pipeline: 1}, template: parseTemplate("SET key:{100} {?32}")}
	w := worker{conn: conn, in: bufio.NewReader(conn), rng: rand.New(rand.NewPCG(1, 1)), trips: make([]time.Duration, 0, c.operations)}
	allocations := testing.AllocsPerRun(1, func() {
		c.next.Store(0)
		if _, done, err := c.send(w); err != nil || done != c.operations {
			t.Fatalf("%d operations (%v)", done, err)
		}
	})
	if allocations > 10 {
		t.Fatalf("%g allocations for %d requests", allocations, c.operations)
	}
}
