package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"
	"time"
)

//go:embed sweep.txt
var sweepText string

// family is a section of sweep.txt, which describes its lines.
type family []sweepLine

type sweepLine struct{ commands, kind, template string }

// parseSweep returns the families, and the commands that have a reason to be in none.
func parseSweep() (families []family, skipped []string) {
	for section := range strings.SplitSeq(sweepText, "\n\n") {
		var f family
		for line := range strings.Lines(section) {
			if words := strings.Fields(line); len(words) > 2 && words[1] == "skip" {
				skipped = append(skipped, words[0])
			} else if words[0] != "#" {
				f = append(f, sweepLine{words[0], words[1], strings.Join(words[2:], " ")})
			}
		}
		families = append(families, f)
	}
	return families, skipped
}

// keySize is a number of keys and of the items in each, which is a power of ten.
type keySize struct {
	name        string
	keys, items int
}

var (
	smallKeys = keySize{"small keys", 500, 10}
	mediumKey = keySize{"medium key", 1, 1000} // Only to see how cairn's cost grows.
	largeKey  = keySize{"large key", 1, 100_000}
)

// mostGrowth is how much dearer an operation may be on the large key than on the
// medium one, by the growth that Redis documents. It leaves room for noise and caches.
func (l sweepLine) mostGrowth() float64 {
	return map[string]float64{"1": 3, "log": 4, "n": 300, "nlog": 500}[strings.TrimSuffix(l.kind, ",alone")]
}

func (b *bench) sweepSuite() suite {
	s := suite{name: "sweep", field: []contender{cairn, kvrocks}}
	mediumRates := map[sweepLine]float64{}
	families, _ := parseSweep()
	for _, f := range families {
		for _, size := range []keySize{smallKeys, mediumKey, largeKey} {
			var scenario scenario
			if size == mediumKey {
				scenario.without = "kvrocks"
			}
			for _, line := range f {
				step := line.step(size)
				if step.name != "" {
					step.duration, step.action, step.review = b.duration/25, saturate, line.reviewGrowth(size, mediumRates)
				}
				scenario.steps = append(scenario.steps, step)
			}
			s.scenarios = append(s.scenarios, scenario)
		}
	}
	return s
}

func (l sweepLine) reviewGrowth(size keySize, mediumRates map[sweepLine]float64) func(contender, *outcome) {
	return func(c contender, o *outcome) {
		if c.name != cairn.name {
			return
		}
		if size == mediumKey {
			mediumRates[l] = o.figure
		} else if size == largeKey && mediumRates[l] > 0 {
			growth := mediumRates[l] / o.figure
			o.remark = fmt.Sprintf("%.1f times the medium key's cost", growth)
			o.target, o.missed = fmt.Sprintf("(≤%g)", l.mostGrowth()), growth > l.mostGrowth()
		}
	}
}

func (l sweepLine) step(z keySize) (s step) {
	// A key's number is a quotient while loading, so elsewhere it is padded to that width.
	padding := strings.Repeat("0", quotientDigits-len(fmt.Sprint(z.keys-1)))
	key, sameKey := fmt.Sprintf("%s{%d}", padding, z.keys), fmt.Sprintf("%s{=%d}", padding, z.keys)
	item, sameItem := fmt.Sprintf("{%d}", z.items), fmt.Sprintf("{=%d}", z.items)
	switch l.kind {
	case "items":
		key, item = fmt.Sprintf("{/%d}", z.items), fmt.Sprintf("{+%d}", z.items)
		sameKey, sameItem = key, item
		s = step{operations: z.keys * z.items, connections: 1, pipeline: 500}
	case "keys":
		key = fmt.Sprintf("%s{+%d}", padding, z.keys)
		s = step{operations: z.keys, connections: 1}
	default:
		s = step{name: strings.NewReplacer("|", " ", ",", " + ").Replace(strings.ToUpper(l.commands)) + ", " + z.name, title: "Every command, " + z.name, floors: floors{"kvrocks": 2}}
		if strings.HasSuffix(l.kind, ",alone") {
			s.connections = 1
		}
	}
	text := strings.ReplaceAll(l.template, "$size", fmt.Sprint(z.items))
	text = strings.Replace(strings.Replace(text, "$key", "k"+key, 1), "$item", "1"+item, 1)
	s.operation = strings.NewReplacer("$key", "k"+sameKey, "$item", "1"+sameItem,
		"$new", "{1000000000000}", "$same", "{=1000000000000}",
		"$middle", fmt.Sprint(z.items/2), "$next", fmt.Sprint(z.items/2+4)).Replace(text)
	return s
}

// saturate raises the number of operations in flight until a round of them is
// slow, so that it never queues hundreds that take a second each.
func saturate(n *node, s step) (outcome, error) {
	if strings.Contains(s.operation, "$dump") {
		dump, err := n.do("DUMP", "k"+strings.Repeat("0", quotientDigits))
		if err != nil {
			return outcome{}, err
		}
		s.operation = strings.Replace(s.operation, "$dump", `"\x`+strings.ReplaceAll(fmt.Sprintf("% x", dump.Text), " ", `\x`)+`"`, 1)
	}
	const slowRound = 25 * time.Millisecond
	alone, levels, slowRounds := s.connections, [][2]int{{2, 1}, {4, 4}, {16, 8}, {16, 32}}, 0
	for len(levels) > 0 && slowRounds < 2 { // The first slow round may be a cache filling.
		s.connections, s.pipeline = cmp.Or(alone, levels[0][0]), levels[0][1]
		round := s
		round.operations = s.connections * s.pipeline
		trial, err := n.load(round, nil)
		if err != nil {
			return trial, err
		}
		if s.from += trial.operations; trial.longest <= slowRound {
			levels = levels[1:]
		} else if slowRounds++; slowRounds == 2 && trial.longest > s.duration {
			return trial, nil
		}
	}
	return n.load(s, nil)
}
