package main

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"slices"
	"strings"
)

// keys is how many keys the scenarios spread over, and how many elements a large key has.
const keys = 200_000

func steps(list ...step) scenario { return scenario{steps: list} }

func afresh(list ...step) scenario { return scenario{steps: list, afresh: true} }

func (s scenario) metered() bool {
	return slices.ContainsFunc(s.steps, func(s step) bool { return s.metered })
}

func (b *bench) suites() []suite {
	return []suite{
		coreSuite(), rankSuite(), typesSuite(), appendSuite(), applicationSuite(), b.unpipelinedSuite(), b.waitingSuite(), b.sweepSuite(),
		b.beyondSuite(), b.shapesSuite(), b.starvedSuite(),
		b.keysSuite(), b.latencySuite(), b.queuesSuite(), b.spaceSuite(), b.restartSuite(), b.replicationSuite(), feedingSuite(), clusterSuite(),
	}
}

func coreSuite() suite {
	var fields strings.Builder
	for i := range 10 {
		fmt.Fprintf(&fields, " field%d {x16}", i)
	}
	return suite{name: "core", title: "Core commands", field: everyone, scenarios: []scenario{
		steps(
			step{name: "SET", operation: "SET key:{200000} {x32}"},
			step{operation: "SET key:{#200000} {x32}", operations: keys},
			step{name: "GET", operation: "GET key:{200000}"}),
		steps(step{name: "INCR", operation: "INCR counter:{200000}"}),
		steps(step{name: "HSET, small keys", operation: "HSET hash:{200000} field{10} value:{1000000000}"}),
		steps(
			step{operation: "HSET hash:{#200000}" + fields.String(), operations: keys},
			step{name: "HGETALL, small keys", operation: "HGETALL hash:{200000}"}),
		steps(
			step{name: "HSET, one key", operation: "HSET hash field:{200000} value:{1000000000}"},
			// A reply has 8 MB, so a pipeline of them would measure buffering. A slice would not keep the connections busy.
			step{name: "HGETALL, one key", operation: "HGETALL hash", operations: 100, pipeline: 1, division: repeated}),
		steps( // The pops visit the keys as the pushes did, so each finds an element.
			step{name: "LPUSH, small keys", operation: "LPUSH list:{#200000} {x16}"},
			step{name: "LPOP, small keys", operation: "LPOP list:{#200000}"}),
		steps(
			step{name: "LPUSH, one key", operation: "LPUSH list {x16}"},
			step{name: "LPOP, one key", operation: "LPOP list"}),
		steps(step{name: "SADD, small keys", operation: "SADD set:{200000} member:{200000}"}),
		// Most members are added in the first slice.
		steps(step{name: "SADD, one key", operation: "SADD set member:{200000}", division: totalled}),
		steps(step{name: "ZADD, small keys", operation: "ZADD zset:{200000} {1000000} member:{10}"}),
		steps(step{name: "ZADD, one key", operation: "ZADD zset {1000000} member:{200000}"}),
	}}
}

// coreWith is the core suite's scenarios, with each measured step adjusted.
func coreWith(adjust func(*step)) []scenario {
	scenarios := coreSuite().scenarios
	for _, s := range scenarios {
		for i := range s.steps {
			if s.steps[i].name != "" {
				adjust(&s.steps[i])
			}
		}
	}
	return scenarios
}

// unpipelinedField has Kvrocks twice: as it comes, and syncing before it replies as the others do.
var unpipelinedField = []contender{cairn, kvrocks, syncingKvrocks, redis}

// unpipelinedOperations is a fifth of -operations, and less for under ten connections, which share few syncs.
func (b *bench) unpipelinedOperations() int {
	return max(1, b.defaults.operations*min(b.defaults.connections, 10)/50)
}

func (b *bench) unpipelinedSuite() suite {
	return suite{name: "unpipelined", title: "No pipeline", field: unpipelinedField, scenarios: coreWith(func(s *step) {
		s.pipeline, s.operations, s.floors = 1, cmp.Or(s.operations, b.unpipelinedOperations()), floors{"kvrocks": 1, "redis": 0.9}
		if s.division == totalled && s.operations <= keys {
			s.division = sliced // Every slice still finds many new members.
		}
		if !strings.Contains(s.name, "GET") {
			s.floors[syncingKvrocks.name] = 2.5
		}
	})}
}

// waitingSuite is a job queue whose workers wait. Half of the connections produce, and an operation is one job.
func (b *bench) waitingSuite() suite {
	half := max(1, b.defaults.connections/2)
	return suite{name: "unpipelined-queue", title: "No pipeline", field: unpipelinedField, scenarios: []scenario{
		steps(step{name: "waiting workers", operation: "LPUSH jobs {x100}", operations: max(1, b.unpipelinedOperations()/2), connections: half, pipeline: 1,
			beside: &step{operation: "BRPOP jobs 0.1", connections: half, pipeline: 1}, floors: floors{"kvrocks": 1, "redis": 0.9}}),
	}}
}

// rankSuite shows that ranks cost O(log n). In Kvrocks they cost O(n), and the suite would take days.
func rankSuite() suite {
	load := step{operation: "ZADD zset {1000000000} member:{#2000000}", operations: 2_000_000}
	return suite{name: "ranks", field: []contender{cairn, redis}, scenarios: []scenario{{steps: []step{
		load,
		{name: "ZSCORE", operation: "ZSCORE zset member:{2000000}"},
		{name: "ZRANK", operation: "ZRANK zset member:{2000000}"},
		{name: "ZCOUNT", operation: "ZCOUNT zset {500000000} 9{100000000}"},
		{name: "ZRANGE of 10 in the middle", operation: "ZRANGE zset 1{10000}00 1{=}09"},
	}}, afresh(load, step{name: "DEL", operation: "DEL zset", operations: 1, connections: 1})}}
}

// fewer is the number of operations in steps that the peers take long over.
const fewer = 200_000

func typesSuite() suite {
	const near = "13.{1000} 52.{1000}" // Within about 70 by 110 km.
	return suite{name: "types", title: "Other types", field: everyone, scenarios: []scenario{
		steps(step{name: "XADD, small keys", operation: "XADD stream:{200000} * field {x16}"}),
		steps(step{name: "XADD, one key", operation: "XADD stream * field {x16}"}),
		streamReads("small keys", "stream:{#20000}", 20_000, "- + COUNT 10"),
		streamReads("one key", "stream:{#1}", 1, "100{100000} + COUNT 10"),
		steps(
			step{name: "SETBIT, small keys", operation: "SETBIT bits:{200000} 1{1000} 1"},
			step{name: "BITCOUNT, small keys", operation: "BITCOUNT bits:{200000}"}),
		steps(
			step{name: "SETBIT, 25 MB", operation: "SETBIT bits 1{100000000} 1"},
			step{name: "BITCOUNT, 25 MB", operation: "BITCOUNT bits", operations: 200, pipeline: 1, division: repeated}),
		afresh( // Only a key's first count is computed, and only the first additions change much.
			step{name: "PFADD, small keys", operation: "PFADD seen:{20000} item:{1000000000}", operations: fewer},
			step{name: "PFCOUNT, small keys", operation: "PFCOUNT seen:{20000}", operations: fewer / 4}),
		afresh(
			step{name: "PFADD, one key", operation: "PFADD seen item:{1000000000}", operations: fewer},
			step{name: "PFCOUNT, one key", operation: "PFCOUNT seen", operations: fewer / 4}),
		steps(
			step{name: "GEOADD, small keys", operation: "GEOADD places:{20000} " + near + " place:{10}", operations: fewer},
			step{name: "GEOSEARCH, small keys", operation: "GEOSEARCH places:{20000} FROMLONLAT " + near + " BYRADIUS 30 km ASC", operations: fewer / 2}),
		steps(
			step{name: "GEOADD, one key", operation: "GEOADD places " + near + " place:{#200000}", operations: fewer},
			step{name: "GEOSEARCH, one key", operation: "GEOSEARCH places FROMLONLAT " + near + " BYRADIUS 500 m ASC", operations: fewer / 4}),
		{without: "redis", steps: []step{ // Redis has Bloom filters only with a module.
			{name: "BF.ADD, small keys", operation: "BF.ADD filter:{20000} item:{1000000000}", operations: fewer},
			{name: "BF.EXISTS, small keys", operation: "BF.EXISTS filter:{20000} item:{1000000000}"}}},
		{without: "redis", steps: []step{
			{operation: "BF.RESERVE filter 0.01 1000000", operations: 1},
			{name: "BF.ADD, one key", operation: "BF.ADD filter item:{1000000000}", operations: fewer / 50},
			{name: "BF.EXISTS, one key", operation: "BF.EXISTS filter item:{1000000000}", operations: fewer}}},
	}}
}

// streamReads has half of the entries pending, so that each operation both
// delivers one and acknowledges one.
func streamReads(size, key string, streams int, xrange string) scenario {
	id := fmt.Sprintf("1{/%d}-1", streams)
	read := "XREADGROUP GROUP group worker COUNT %d STREAMS " + key + " >"
	return steps(
		step{operation: "XADD " + key + " " + id + " field {x16}", operations: 2 * fewer, connections: 1, pipeline: 1000},
		step{name: "XRANGE, " + size, operation: "XRANGE " + key + " " + xrange, operations: fewer},
		step{operation: "XGROUP CREATE " + key + " group 0", operations: streams},
		step{operation: fmt.Sprintf(read, 10), operations: fewer / 10},
		step{name: "XREADGROUP, XACK, " + size, operation: fmt.Sprintf(read, 1) + "; XACK " + key + " group " + id, operations: fewer})
}

// appendSuite shows that APPEND does not slow with the string's length. Kvrocks rewrites it all.
func appendSuite() suite {
	return suite{name: "append", field: []contender{cairn, redis}, scenarios: []scenario{{steps: []step{
		{operation: "APPEND short {x1000}", operations: 1000},
		{operation: "APPEND long {x1000}", operations: 100_000},
		{name: "APPEND to 1 MB", operation: "APPEND short x"},
		{name: "APPEND to 100 MB", operation: "APPEND long x"},
	}}}}
}

// rateLimiter allows ARGV[1] calls in a window of ARGV[2] milliseconds.
const rateLimiter = `local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end ` +
	`if n > tonumber(ARGV[1]) then return 0 end return 1`

func applicationSuite() suite {
	const transaction = "MULTI; SET a:{200000} {x32}; GET a:{=}; INCR b:{=}; EXPIRE b:{=} 3600; HSET c:{=} field {x16}; " +
		"HGET c:{=} field; LPUSH d:{=} {x16}; LTRIM d:{=} 0 9; SADD e:{=} {10}; ZADD f:{=} {1000} m{10}; EXEC"
	return suite{name: "applications", title: "Application patterns", field: everyone, scenarios: []scenario{
		steps(step{name: "transaction of ten", operation: transaction, operations: fewer / 2, pipeline: 4}),
		steps(
			step{operation: `SCRIPT LOAD "` + rateLimiter + `"`, operations: 1},
			step{name: "rate-limiter script", operation: fmt.Sprintf("EVALSHA %x 1 limit:{200000} 100 60000", sha1.Sum([]byte(rateLimiter)))}),
		steps( // Kvrocks hangs if a pipelined BRPOP has to wait, so this queue has a backlog.
			step{operation: "LPUSH jobs {x100}", operations: 2 * fewer},
			step{name: "BRPOP job queue", operation: "LPUSH jobs {x100}", operations: 2 * fewer, connections: 25,
				beside: &step{operation: "BRPOP jobs 1", connections: 25}}),
		steps(step{name: "fan-out to 100", operation: "PUBLISH news {x100}", operations: fewer / 4, connections: 10,
			beside: &step{operation: "SUBSCRIBE news", connections: 100, listens: true}}),
	}}
}
