package main

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

func (b *bench) latencySuite() suite {
	small, large := dataset{stringShape, 32, max(1, b.defaults.operations/5)}, stringShape.sized(1000, b.gigabyte())
	mixed := large.step(large.read, zipfian)
	mixed.operation += "; " + large.step(large.overwrite, uniform).operation
	return suite{name: "latency", field: confined, scenarios: slices.Concat(
		b.halfLoad(small, step{name: "SET", operation: small.step(small.overwrite, uniform).operation},
			step{name: "GET", operation: small.step(small.read, uniform).operation}),
		b.halfLoad(large, step{name: "GET and SET beyond memory", operation: mixed.operation}),
		b.stalls(large))}
}

// halfLoad finds each server's full rate, and then offers it half of that, and
// half of the slower server's. The second has a scenario of its own, so that
// the servers have done the same work before it.
func (b *bench) halfLoad(d dataset, loads ...step) []scenario {
	own, common := steps(d.loading("")), steps(d.loading(""))
	for _, load := range loads {
		for _, pipeline := range []int{b.defaults.pipeline, 1} {
			load.pipeline, load.duration, load.settled, load.hits = pipeline, b.duration, true, true
			name, rates := fmt.Sprintf("%s, pipeline %d, ", load.name, pipeline), map[string]float64{}
			full := load
			full.name, full.review = name+"full load", func(c contender, o *outcome) { rates[c.name] = o.figure }
			half := func(of string, rate func(*node) float64) step {
				s := load
				s.division = repeated // A slice would end before a backlog has built up.
				s.name, s.title, s.floors = name+"p99 at half of "+of, "p99 at half of "+of+" rate", floors{"kvrocks": 1}
				s.action = func(n *node, s step) (outcome, error) {
					if rates[n.name] == 0 {
						return outcome{}, refusal("this row needs the row of the full load")
					}
					return n.offer(s, rate(n)/2)
				}
				return s
			}
			own.steps = append(own.steps, full, half("its own", func(n *node) float64 { return rates[n.name] }))
			common.steps = append(common.steps, half("the slower", func(*node) float64 { return slices.Min(slices.Collect(maps.Values(rates))) }))
		}
	}
	return []scenario{own, common}
}

func (n *node) offer(s step, rate float64) (outcome, error) {
	s.pace = rate
	o, err := n.load(s, nil)
	o.remark = fmt.Sprintf("%s/s of %s offered, longest %s ms", rounded(o.figure), rounded(rate), rounded(o.longest.Seconds()*1e3))
	o.figure, o.unit = o.p99.Seconds()*1e3, " ms"
	return o, err
}

// stalls watch a light client while the server has something long to do. The
// longest wait of a slice would be shorter than that of the whole, so they run afresh.
func (b *bench) stalls(large dataset) []scenario {
	during := func(name string, s step) step {
		s.name, s.title, s.watched, s.ceiling = "longest wait, "+name, "Longest wait of a light client", true, 250
		return s
	}
	thrice := func(operation string) step {
		return step{operation: operation, operations: 3, connections: 1, pipeline: 1, duration: 4 * b.duration, settled: true}
	}
	overwrites := large.step(large.overwrite, uniform)
	overwrites.duration = 4 * b.duration
	million, hash := dataset{stringShape, 100, b.defaults.operations}, dataset{hugeHashShape, 200, b.defaults.operations}

	var deadline time.Time
	setDeadlines := step{action: func(n *node, _ step) (outcome, error) {
		// The first round shows how far ahead the deadline must be.
		start, expire := time.Now(), million.step("PEXPIREAT key:ITEM %d", eachOnce).operation
		if _, err := n.load(step{operation: fmt.Sprintf(expire, start.Add(time.Hour).UnixMilli())}, nil); err != nil {
			return outcome{}, err
		}
		deadline = time.Now().Add(2*time.Since(start) + time.Second)
		return n.load(step{operation: fmt.Sprintf(expire, deadline.UnixMilli())}, nil)
	}}
	expiry := step{action: func(n *node, _ step) (outcome, error) {
		time.Sleep(time.Until(deadline) + b.duration)
		n.settle(1)
		return outcome{}, nil
	}}
	return []scenario{
		afresh(during("load", large.loading("")), during("write-back and compaction", overwrites)),
		afresh(million.loading(""), during("KEYS *", thrice("KEYS *")), setDeadlines, during("mass expiry", expiry)),
		afresh(hash.loading(""), during("huge HGETALL", thrice("HGETALL key"))),
	}
}
