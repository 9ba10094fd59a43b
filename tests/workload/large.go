package workload

import (
	"math/rand/v2"
	"testing"

	"cairn/tests/grammar"
)

// largeWrites make and change values of many pages, which spill while they are written.
const largeWrites = `
$set = bigset{0..2}
$zset = bigzset{0..1}
$list = biglist{0..1}
$string = bigstring{0..1}
$large = $set | $zset | $list | $string | bighash
sadd $set ( {*60}{0..1500} ){100..500}
srem $set ( {*60}{0..1500} ){100..500}
( sunionstore | sdiffstore ) $set $set $set
hset bighash ( f{0..800} v{*1..200} ){50..300}
rpush $list ( {0..999}{*1..150} ){100..600}
ltrim $list {0..200} ( {400..1500} | {-300..-1} )
zadd $zset ( {0..9999} {*40}{0..1500} ){100..500}
zremrangebyrank $zset {0..200} {100..600}
zunionstore $zset 2 $zset $set
set $string {0..999}{*20000..150000}
setrange $string {0..150000} {0..999}{*1..40000}
copy $large bigcopy REPLACE
( del $large | del $large | rename $large bigcopy | del $large | del $large | flushdb )
`

// LargeWrites returns the rules of commands that make and change values of many pages.
func LargeWrites(t *testing.T) []grammar.Rule {
	var large grammar.Grammar
	if err := large.Add("large writes", largeWrites); err != nil {
		t.Fatal(err)
	}
	return large.Rules
}

// RandomLoad draws from all grammars, and from the large writes.
type RandomLoad struct {
	*Generator
	large []grammar.Rule
}

// NewRandomLoad returns a load that draws from the grammars that -grammars names.
func NewRandomLoad(t *testing.T, rng *rand.Rand) *RandomLoad {
	return &RandomLoad{NewGenerator(t, rng, *OnlyGrammars), LargeWrites(t)}
}

// Next returns a command, which now and then is a large write.
func (l *RandomLoad) Next() []string {
	if l.Random.IntN(30) == 0 {
		return l.large[l.Random.IntN(len(l.large))].Generate(l.Random)
	}
	return l.Generator.Next()
}
