package main

import (
	"bufio"
	"strconv"
	"strings"
	"time"

	"cairn/tests/harness"
)

// shapesSuite is collections of every type, with five times more data than the budget.
func (b *bench) shapesSuite() suite {
	const leastBudget = 32 // That cairn accepts.
	s := suite{name: "shapes", field: confinedTo(max(leastBudget, b.shapesMegabytes/5)), meanFloor: 2}
	for _, size := range []int{36, 200, 4 << 10} {
		for _, l := range shapeLayouts(size, b.shapesMegabytes) {
			s.scenarios = append(s.scenarios, b.shapeScenario(l))
		}
	}
	return s
}

func shapeLayouts(size, megabytes int) []layout {
	one, many := oneCollection(size, megabytes), manyCollections(size, megabytes)
	return []layout{one.ofHashes(), one.ofSets(), one.ofSortedSets(), many.ofHashes(), many.ofSets(), many.ofSortedSets(),
		listsLayout(size, megabytes), streamsLayout(size, megabytes)}
}

func (b *bench) shapeScenario(l layout) scenario {
	points, ranges := l.step("point reads", l.read, uniform), l.step("range reads", l.slice, uniform)
	points.duration, ranges.duration = b.duration, b.duration
	if l.walks {
		ranges.action = walk
	} else if l.size > 1<<10 {
		ranges.pipeline = 2 // A longer one would measure buffering.
	}
	s := steps(l.loading(), l.writing("later writes", l.write, uniform, 2), points, ranges,
		l.writing("reads and writes", l.read+"; "+l.write, uniform, 4))
	for i := range s.steps {
		step := &s.steps[i]
		step.title, step.floors, step.warm = "Large collections: "+step.lastName(), floors{"kvrocks": 1.5}, i > 0
		if step.pays {
			step.mostWritten = 1.5
		}
	}
	return s
}

// lastName is what a row's name says of the step, without its data.
func (s step) lastName() string { return s.name[strings.LastIndex(s.name, ", ")+len(", "):] }

// walk scans the only key from one connection, with each call going on from the last one's
// cursor. The cursor stands for the operation's number, so that the next turn goes on too.
func walk(n *node, s step) (outcome, error) {
	conn, err := n.dialForLoad()
	if err != nil {
		return outcome{}, err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(countedLimit)); err != nil {
		return outcome{}, err
	}
	const count = "100" // With fewer, the round trips would take most of the time.
	command, cursor, in := strings.Fields(s.operation)[0], uint64(s.from), bufio.NewReaderSize(conn, 64<<10)
	var trips []time.Duration
	start := time.Now()
	for len(trips) == 0 || time.Since(start) < s.duration {
		sent, request := time.Now(), harness.AppendCommand(nil, command, "key", strconv.FormatUint(cursor, 10), "COUNT", count)
		if _, err := conn.Write(request); err != nil {
			return outcome{}, err
		}
		n.sent.Add(int64(len(request)))
		if cursor, err = skipScanReply(in, cursor); err != nil {
			return outcome{}, err
		}
		trips = append(trips, time.Since(sent))
	}
	o := asRate(len(trips), time.Since(start), trips)
	o.next = int(cursor)
	return o, nil
}

// skipScanReply returns the next cursor. Only the last call of several may find nothing.
func skipScanReply(in *bufio.Reader, cursor uint64) (next uint64, err error) {
	header, err := in.ReadString('\n')
	if err != nil {
		return 0, err
	}
	if header != "*2\r\n" {
		return 0, refusal(strings.TrimSpace(header))
	}
	reply, err := harness.ReadReply(in)
	if err != nil {
		return 0, err
	}
	if next, err = strconv.ParseUint(reply.Text, 10, 64); err != nil {
		return 0, err
	}
	return next, skipReplies(in, 1, cursor == 0 || next != 0)
}
