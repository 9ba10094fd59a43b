package compare

import (
	"fmt"
	"strconv"
	"time"

	"cairn/compare/wire"
)

const (
	noType = "none"
	// noDeadline and goneDeadline are what a server answers for something that never expires, and that is not there.
	noDeadline, goneDeadline deadline = -1, -2
	// relativeSlack is the least slack with a server that tells only how long a key has left.
	relativeSlack = time.Second
)

// deadline is in Unix milliseconds.
type deadline int64

// head is what every key has.
type head struct {
	kind     string
	deadline deadline
}

func (l *lane) compareKey() error {
	heads, err := l.readHeads()
	if err != nil {
		return err
	}
	a, b := heads[sideA], heads[sideB]
	switch {
	case a.kind == noType && b.kind == noType:
		return nil
	case b.kind == noType:
		return l.reportLoneKey(sideA, a.kind)
	case a.kind == noType:
		return l.reportLoneKey(sideB, b.kind)
	case a.kind != b.kind:
		return differsIn("type", a.kind, b.kind)
	case !l.worker.areClose(a.deadline, b.deadline):
		return differsIn("deadline", l.worker.show(a.deadline), l.worker.show(b.deadline))
	}
	switch a.kind {
	case "string":
		return l.compareString()
	case "list":
		return l.compareList()
	case "zset":
		return l.compareSortedSet()
	case "set":
		return l.compareSet()
	case "hash":
		return l.compareHash()
	case "stream":
		return l.compareStream()
	case "MBbloom--":
		return l.compareBloomFilter()
	}
	return fmt.Errorf("its type, %s, cannot be read", a.kind)
}

// readHeads gives noType for a key that is missing or has expired.
func (l *lane) readHeads() (heads [2]head, err error) {
	var kinds, times, clocks [2]*wire.Request
	for _, side := range bothSides {
		if !l.worker.exists[side] {
			continue
		}
		kinds[side] = l.ask(side, wire.Shape{}, "TYPE", l.name)
		if l.worker.sides[side].tellsDeadlines {
			times[side] = l.ask(side, wire.Shape{}, "PEXPIRETIME", l.name)
		} else {
			times[side], clocks[side] = l.ask(side, wire.Shape{}, "PTTL", l.name), l.ask(side, wire.Shape{}, "TIME")
		}
	}
	if err := l.await(); err != nil {
		return heads, err
	}
	for _, side := range bothSides {
		heads[side].kind = noType
		if !l.worker.exists[side] {
			continue
		}
		at := deadline(times[side].Reply.Number)
		if clocks[side] != nil && at >= 0 {
			at += millisOf(clocks[side].Reply)
		}
		if !l.worker.hasPassed(at) {
			heads[side] = head{kinds[side].Reply.Text, at}
		}
	}
	return heads, nil
}

// millisOf reads a reply to TIME.
func millisOf(clock wire.Reply) deadline {
	seconds, _ := strconv.ParseInt(clock.Item(0).Text, 10, 64) // With a bad clock, the deadlines differ.
	micros, _ := strconv.ParseInt(clock.Item(1).Text, 10, 64)
	return deadline(seconds*1000 + micros/1000)
}

// reportLoneKey overlooks a hash that a server has yet to delete although all its fields have expired.
func (l *lane) reportLoneKey(side sideID, kind string) error {
	if kind == "hash" {
		if isAlive, err := l.hasLiveField(side); err != nil || !isAlive {
			return err
		}
	}
	return onlyIn(side, "this "+kind)
}

// hasPassed goes by the clock that is further ahead, since that side may have deleted what the other still shows.
func (c *comparison) hasPassed(at deadline) bool {
	if at < 0 {
		return at == goneDeadline
	}
	return int64(at) < time.Now().Add(max(c.sides[sideA].clockLead, c.sides[sideB].clockLead)).UnixMilli()
}

func (c *comparison) areDeadlinesExact() bool {
	return c.sides[sideA].tellsDeadlines && c.sides[sideB].tellsDeadlines
}

func (c *comparison) areClose(a, b deadline) bool {
	if a == noDeadline || b == noDeadline {
		return a == b
	}
	slack := c.DeadlineSlack
	if !c.areDeadlinesExact() {
		slack = max(slack, relativeSlack)
	}
	return int64(max(a-b, b-a)) <= slack.Milliseconds()
}

// show leaves out the milliseconds if they are not exact, or else the deadline would seem to keep changing.
func (c *comparison) show(at deadline) string {
	moment := time.UnixMilli(int64(at)).UTC()
	switch {
	case at == noDeadline:
		return "none"
	case !c.areDeadlinesExact():
		return moment.Format(time.RFC3339)
	}
	return moment.Format("2006-01-02T15:04:05.000Z")
}
