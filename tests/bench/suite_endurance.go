package main

import (
	"fmt"
	"strings"
	"time"
)

// queuesSuite compares cairn with itself. Kvrocks would take hours.
func (b *bench) queuesSuite() suite {
	million := b.defaults.operations
	backlog := max(1, million/10)
	fill := strings.NewReplacer("NEXT", "1{+1000000000}", "BACKLOG", fmt.Sprint(backlog)).Replace
	queue := func(name string, first, each step) scenario {
		first.operation, each.operation = fill(first.operation), fill(each.operation)
		each.operations, each.hits = million, true
		second := map[string]float64{} // The rates, by server.
		s := steps(first)
		for i := range 10 {
			each.from = backlog + i*million
			each.name = map[int]string{1: name + ", second million", 9: name + ", tenth million"}[i]
			each.review = func(c contender, o *outcome) {
				switch i {
				case 1:
					second[c.name] = o.figure
				case 9:
					share := o.figure / second[c.name]
					o.remark, o.target, o.missed = fmt.Sprintf("%.2f of the second", share), "(≥0.8)", share < 0.8
				}
			}
			s.steps = append(s.steps, each)
		}
		return s
	}
	const zadd, lpush = "ZADD queue NEXT job:NEXT", "LPUSH queue {?100}"
	return suite{name: "queues", field: confined[:1], scenarios: []scenario{
		queue("ZADD, ZPOPMIN", step{operation: zadd, operations: backlog}, step{operation: zadd + "; ZPOPMIN queue"}),
		queue("capped sorted set", step{operation: zadd, operations: backlog}, step{operation: zadd + "; ZREMRANGEBYRANK queue 0 -BACKLOG"}),
		// One connection, so that it knows the id to acknowledge.
		queue("capped stream, group", step{operation: "XGROUP CREATE queue group 0 MKSTREAM", operations: 1}, step{connections: 1, pipeline: 500,
			operation: "XADD queue MAXLEN ~ BACKLOG NEXT-1 job {?100}; XREADGROUP GROUP group worker COUNT 1 STREAMS queue >; XACK queue group NEXT-1"}),
		queue("LPUSH, RPOP", step{operation: lpush, operations: backlog}, step{operation: lpush + "; RPOP queue"}),
	}}
}

const reclaimLimit = 90 * time.Second

func (b *bench) spaceSuite() suite {
	s := suite{name: "space", field: confined}
	for _, shape := range []shape{stringShape, hugeHashShape} {
		d := shape.sized(1000, b.gigabyte())
		key := strings.Fields(shape.load)[1]
		for _, way := range [][2]string{{"deleted", "DEL " + key}, {"expired", "PEXPIRE " + key + " 1000"}, {"flushed", "FLUSHALL"}} {
			remove := d.step(way[1], eachOnce)
			if remove.operations = 1; strings.Contains(way[1], "ITEM") {
				remove.operations = d.items
			}
			remove.name, remove.settled, remove.action, remove.ceiling = shape.name+", "+way[0], true, reclaim, reclaimLimit.Seconds()
			s.scenarios = append(s.scenarios, afresh(d.loading(""), remove))
		}
	}
	return s
}

// reclaim removes the data, and times the return of 85% of its space from the last reply.
func reclaim(n *node, removal step) (outcome, error) {
	before, err := diskUsed(n.dir, false)
	if err != nil {
		return outcome{}, err
	}
	if _, err = n.load(removal, nil); err != nil {
		return outcome{}, err
	}
	start, used := time.Now(), before
	returned := await(reclaimLimit, func() bool {
		used, err = diskUsed(n.dir, false)
		return err != nil || used <= 0.15*before
	})
	o := inSeconds(time.Since(start))
	if o.remark = fmt.Sprintf("%.0f of %.0f MB left", used, before); !returned {
		o.remark = "gave up with " + o.remark
	}
	return o, err
}

func (b *bench) restartSuite() suite {
	s := suite{name: "restart", title: "Restart after kill -9", field: confined}
	for _, shape := range []shape{stringShape, hashShape, zsetShape} {
		d := shape.sized(200, b.megabytes)
		s.scenarios = append(s.scenarios, scenario{keptAs: d.folder(), steps: []step{
			// Each turn is a whole crash and restart, on the same data.
			d.loading(""), {name: shape.name, action: d.crash, division: repeated, ceiling: 5}}})
	}
	return s
}

// crash kills the server under random writes, and times its return up to a read
// that hits. cairn tells how much log it would replay, so it is killed when that
// is close to the most that was seen.
func (d dataset) crash(n *node, _ step) (outcome, error) {
	stop := n.loadMeanwhile(d.step(d.overwrite, uniform))
	var log, longest float64
	start := time.Now()
	await(4*n.bench.duration, func() bool {
		info := n.info("storage")
		log = number(info["log_end"]) - number(info["checkpoint_position"])
		longest = max(longest, log)
		return time.Since(start) > n.bench.duration && log >= 0.9*longest
	})
	n.Kill()
	if _, err := stop(); isRefusal(err) {
		return outcome{}, err
	}
	start = time.Now()
	if err := n.start(); err != nil {
		return outcome{}, err
	}
	read := d.step(d.read, uniform)
	read.operations, read.connections = 1, 1
	var err error
	await(time.Minute, func() bool {
		_, err = n.load(read, nil)
		return !strings.HasPrefix(fmt.Sprint(err), "LOADING")
	})
	o := inSeconds(time.Since(start))
	o.remark = unlessZero("%.0f MB of log", log/megabyte)
	return o, err
}
