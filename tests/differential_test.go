package tests

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cairn/server"
	"cairn/server/commands"
	"cairn/tests/grammar"
	"cairn/tests/harness"
)

var (
	commandCount = flag.Int("commands", 30_000, "how many random commands each differential run sends")
	seed         = flag.Uint64("seed", 1, "seed of the random tests")
	onlyGrammars = flag.String("grammars", "", "comma-separated grammar files to draw from, without .txt; the default is all")
)

// compareDataEvery is how many random commands pass between two comparisons of all data.
const compareDataEvery = 2_500

const restartEvery = 10_000

// moduleGroup names the commands, and their grammar, that Redis has only with a module.
const moduleGroup = "bloom"

// TestDifferential sends the same random commands, valid and not, to cairn and to Redis.
func TestDifferential(t *testing.T) {
	for i, run := range []struct {
		name     string
		protocol string
		memory   int64
	}{
		{"RESP2 short of memory", "2", harness.TinyMemory},
		{"RESP3", "3", 64 << 20},
	} {
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			p := &pair{t: t, protocol: run.protocol, db: "0", rng: rand.New(rand.NewPCG(*seed, uint64(i)))}
			p.redis = harness.Connect(t, harness.StartRedis(t, "--slowlog-log-slower-than", "-1").Address)
			p.redis.Must("HELLO", p.protocol)
			p.server = harness.StartEmbedded(t, func(o *server.Options) {
				o.Config.MaxMemory, o.Config.ReplBacklogSize, o.Config.RelaxedSync = run.memory, 0, true
				o.Config.SlowLogMicroseconds = -1
			})
			p.connect()
			p.run(newGenerator(t, p.rng, *onlyGrammars, moduleGroup))
		})
	}
}

var commandNames = commands.NewTable(commands.Parts{}).Runnable()

// commandName is a command's name in the table.
func commandName(args []string) string {
	name := strings.ToLower(args[0])
	if len(args) > 1 {
		if _, found := slices.BinarySearch(commandNames, name+"|"+strings.ToLower(args[1])); found {
			return name + "|" + strings.ToLower(args[1])
		}
	}
	return name
}

// generator draws commands from the grammars, and spoils some of them.
type generator struct {
	rng     *rand.Rand
	rules   []grammar.Rule
	weights []float64 // Running totals.
}

func newGenerator(t testing.TB, rng *rand.Rand, only string, without ...string) *generator {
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
	g, total := &generator{rng: rng}, 0.0
	for _, rule := range all.Rules {
		chosen := only == "" || slices.Contains(strings.Split(only, ","), rule.File)
		if chosen && !slices.Contains(without, rule.File) {
			total += rule.Weight
			g.rules, g.weights = append(g.rules, rule), append(g.weights, total)
		}
	}
	if len(g.rules) == 0 {
		t.Fatalf("-grammars %s leaves this test no rules", only)
	}
	return g
}

var junk = []string{
	"", "x", "0", "1", "-1", "2", "01", "+1", " 1", "1 ", "1.5", "-0", "1e3", "nan", "inf", "(1", "[a", "-", "+", "*",
	"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775807",
	"NX", "XX", "GET", "COUNT", "LIMIT", "WITHSCORES", "LEFT", "s0", "h0", "l0", "set0", "z0",
}

func (g *generator) next() []string {
	for {
		i, _ := slices.BinarySearch(g.weights, g.rng.Float64()*g.weights[len(g.weights)-1])
		args := g.rules[i].Generate(g.rng)
		name := commandName(args)
		for g.rng.IntN(8) == 0 {
			args = g.spoil(args, 1+strings.Count(name, "|"))
		}
		if !isUnfit(name, args) {
			return args
		}
	}
}

// spoil makes one random change after the first kept arguments.
func (g *generator) spoil(args []string, kept int) []string {
	word := junk[g.rng.IntN(len(junk))]
	if len(args) <= kept {
		return append(args, word)
	}
	i, j := kept+g.rng.IntN(len(args)-kept), kept+g.rng.IntN(len(args)-kept)
	switch g.rng.IntN(7) {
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
