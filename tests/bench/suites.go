package main

import (
	"fmt"
	"strings"
)

// keys is how many keys the scenarios spread over, and how many elements a large key has.
const keys = 200_000

func steps(list ...step) scenario { return scenario{list} }

func suites() []suite { return []suite{coreSuite(), rankSuite()} }

func coreSuite() suite {
	var fields strings.Builder
	for i := range 10 {
		fmt.Fprintf(&fields, " field%d {x16}", i)
	}
	return suite{name: "core", scenarios: []scenario{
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
			// A reply has 8 MB, so a pipeline of them would measure buffering.
			step{name: "HGETALL, one key", operation: "HGETALL hash", operations: 100, pipeline: 1}),
		steps( // The pops visit the keys as the pushes did, so each finds an element.
			step{name: "LPUSH, small keys", operation: "LPUSH list:{#200000} {x16}"},
			step{name: "LPOP, small keys", operation: "LPOP list:{#200000}"}),
		steps(
			step{name: "LPUSH, one key", operation: "LPUSH list {x16}"},
			step{name: "LPOP, one key", operation: "LPOP list"}),
		steps(step{name: "SADD, small keys", operation: "SADD set:{200000} member:{200000}"}),
		steps(step{name: "SADD, one key", operation: "SADD set member:{200000}"}),
		steps(step{name: "ZADD, small keys", operation: "ZADD zset:{200000} {1000000} member:{10}"}),
		steps(step{name: "ZADD, one key", operation: "ZADD zset {1000000} member:{200000}"}),
	}}
}

// rankSuite shows that ranks cost O(log n). In Kvrocks they cost O(n), and the suite would take days.
func rankSuite() suite {
	const members = 2_000_000
	return suite{name: "ranks", without: "kvrocks", scenarios: []scenario{{[]step{
		{operation: "ZADD zset {1000000000} member:{#2000000}", operations: members},
		{name: "ZSCORE", operation: "ZSCORE zset member:{2000000}"},
		{name: "ZRANK", operation: "ZRANK zset member:{2000000}"},
		{name: "ZCOUNT", operation: "ZCOUNT zset {500000000} 9{100000000}"},
		{name: "ZRANGE of 10 in the middle", operation: "ZRANGE zset 1{10000}00 1{=}09"},
		{name: "DEL", operation: "DEL zset", operations: 1, connections: 1},
	}}}}
}
