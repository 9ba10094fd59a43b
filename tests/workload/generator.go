// Package workload makes the commands that the suites send: random ones from the grammars, bulky values, and
// writes whose acknowledgements are remembered. It has the flags that steer the random ones, such as -seed.
package workload

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cairn/tests/grammar"
)

// ModuleGroup names the commands, and their grammar, that Redis has only with a module.
const ModuleGroup = "bloom"

// Generator draws commands from the grammars, and spoils some of them.
type Generator struct {
	Random  *rand.Rand
	Rules   []grammar.Rule
	weights []float64 // Running totals.
}

// NewGenerator draws from the grammar files that only lists, with commas between, or from all if it is "". It leaves out the
// files named in without.
func NewGenerator(t testing.TB, rng *rand.Rand, only string, without ...string) *Generator {
	paths, err := filepath.Glob("../testdata/grammar/*.txt")
	if err != nil {
		t.Fatal(err)
	}
	var all grammar.Grammar
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := all.Add(strings.TrimSuffix(filepath.Base(path), ".txt"), string(text)); err != nil {
			t.Fatal(err)
		}
	}
	g, total := &Generator{Random: rng}, 0.0
	for _, rule := range all.Rules {
		chosen := only == "" || slices.Contains(strings.Split(only, ","), rule.File)
		if chosen && !slices.Contains(without, rule.File) {
			total += rule.Weight
			g.Rules, g.weights = append(g.Rules, rule), append(g.weights, total)
		}
	}
	if len(g.Rules) == 0 {
		t.Fatalf("-grammars %s leaves this test no rules", only)
	}
	return g
}

var junk = []string{
	"", "x", "0", "1", "-1", "2", "01", "+1", " 1", "1 ", "1.5", "-0", "1e3", "nan", "inf", "(1", "[a", "-", "+", "*",
	"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775807",
	"NX", "XX", "GET", "COUNT", "LIMIT", "WITHSCORES", "LEFT", "s0", "h0", "l0", "set0", "z0",
}

// Next returns a command, which need not be valid.
func (g *Generator) Next() []string {
	for {
		i, _ := slices.BinarySearch(g.weights, g.Random.Float64()*g.weights[len(g.weights)-1])
		args := g.Rules[i].Generate(g.Random)
		name := CommandName(args)
		for g.Random.IntN(8) == 0 {
			args = g.spoil(args, 1+strings.Count(name, "|"))
		}
		if !isUnfit(name, args) {
			return args
		}
	}
}

// spoil makes one random change after the first kept arguments.
func (g *Generator) spoil(args []string, kept int) []string {
	word := junk[g.Random.IntN(len(junk))]
	if len(args) <= kept {
		return append(args, word)
	}
	i, j := kept+g.Random.IntN(len(args)-kept), kept+g.Random.IntN(len(args)-kept)
	switch g.Random.IntN(7) {
	case 0:
		return slices.Delete(args, i, i+1)
	case 1:
		return args[:i]
	case 2:
		return slices.Insert(args, i+1, word)
	case 3:
		return append(args, args[i:min(i+2, len(args))]...)
	case 4:
		args[i], args[j] = args[j], args[i]
	case 5:
		args[0], args[i] = strings.ToUpper(args[0]), strings.ToLower(args[i])
	default:
		args[i] = word
	}
	return args
}
