package main

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cairn/server/commands"
	"cairn/tests/harness"
)

func TestSweepCoversEveryDataCommand(t *testing.T) {
	families, skipped := parseSweep()
	covered := strings.Split(strings.Join(skipped, ","), ",")
	for _, line := range slices.Concat(families...) {
		for name := range strings.SplitSeq(line.commands, ",") {
			covered = append(covered, name)
			sent := strings.Contains("; "+line.template+";", "; "+strings.ToUpper(strings.ReplaceAll(name, "|", " ")))
			if name != "-" && (!sent || line.mostGrowth() == 0) {
				t.Errorf("the case of %s does not send it, or has no growth", name)
			}
		}
	}
	c := harness.StartEmbedded(t).Connect()
	for _, name := range commands.NewTable(commands.Parts{}).Runnable() {
		flags := c.Must("COMMAND", "INFO", name).Items[0].Items[2].Texts()
		if (slices.Contains(flags, "write") || slices.Contains(flags, "readonly")) && !slices.Contains(covered, name) {
			t.Errorf("sweep.txt has neither a case nor a reason for %s", name)
		}
	}
}

func TestSweepCasesRun(t *testing.T) {
	e := harness.StartEmbedded(t)
	c := e.Connect()
	n := &node{Process: &harness.Process{Address: e.Address()}, bench: &bench{defaults: step{pipeline: 1}}}
	families, _ := parseSweep()
	for _, f := range families {
		c.Must("FLUSHALL")
		for _, line := range f {
			s := line.step(keySize{"tiny", 2, 10})
			if s.name != "" {
				s.operations, s.connections, s.duration, s.action = 2, 1, time.Minute, saturate
			}
			if _, err := n.act(s); err != nil {
				t.Errorf("%s: %v", line.template, err)
			}
		}
	}
}

func operation(t *testing.T, text string, number uint64, rng *rand.Rand) []string {
	t.Helper()
	return sentWords(t, parseTemplate(text), number, rng)
}

func sentWords(t *testing.T, template *template, number uint64, rng *rand.Rand) []string {
	t.Helper()
	reply, err := harness.ReadReply(bufio.NewReader(bytes.NewReader(template.appendOperation(nil, number, rng))))
	if err != nil {
		t.Fatal(err)
	}
	return reply.Texts()
}

func TestMembersFollowFromTheirNumbersAndValuesDiffer(t *testing.T) {
	rng, members, values := rand.New(rand.NewPCG(1, 1)), map[string]bool{}, map[string]bool{}
	for i := range uint64(100) {
		words := operation(t, "{?21} {#100}{@21}", i, rng)
		values[words[0]], members[words[1]] = true, true
	}
	if len(members) != 100 || len(values) != 100 {
		t.Fatalf("%d members and %d values, want 100 of each", len(members), len(values))
	}
	for i := range uint64(200) {
		if member := operation(t, "{z100}{@21}", i, rng)[0]; !members[member] {
			t.Fatalf("%q was not loaded", member)
		}
	}
}

func TestZipfWeights(t *testing.T) {
	const ranks, draws = 1000, 1_000_000
	z, counts, sum := newZipf(ranks), make([]float64, ranks), 0.0
	for i := range draws {
		counts[z.rank(float64(i)/draws)]++
	}
	for rank := range ranks {
		sum += math.Pow(float64(rank+1), -theta)
	}
	for rank, count := range counts {
		if want := draws * math.Pow(float64(rank+1), -theta) / sum; math.Abs(count/want-1) > 0.03 {
			t.Fatalf("rank %d was drawn %.0f times, want %.0f", rank, count, want)
		}
	}
}

func TestStarvedRunsOnlyByName(t *testing.T) {
	for run, want := range map[string]int{"": 0, ".": 0, "load": 0, "^starved/": 3, "starved/strings": 1} {
		b := &bench{selected: regexp.MustCompile(run), starved: starvation{data: 3, left: 1, budget: 32}}
		if got := len(b.narrow(b.starvedSuite()).scenarios); got != want {
			t.Errorf("-run %q selects %d scenarios, want %d", run, got, want)
		}
	}
}

func TestCostsAreComparedForEachOperation(t *testing.T) {
	r := &report{suite: suite{field: confined}, showTargets: true}
	theirs := outcome{operations: 10, traffic: traffic{written: 1000}, p99: time.Second}
	for ours, want := range map[*outcome][]string{
		{operations: 20, traffic: traffic{written: 3000}, p99: time.Second}:     nil,
		{operations: 20, traffic: traffic{written: 4000}, p99: 3 * time.Second}: {"2.00 times the bytes written (≤1.5)", "3.00 times the p99 (≤1)"},
	} {
		if got := r.excesses(row{step{mostWritten: 1.5, mostP99: 1}, []outcome{*ours, theirs}}, 1); !slices.Equal(got, want) {
			t.Errorf("the misses are %q, want %q", got, want)
		}
	}
}

func TestRecordMergesRuns(t *testing.T) {
	dir := t.TempDir()
	b := &bench{recordPath: filepath.Join(dir, "figures.csv")}
	record := func(name string, ours float64) {
		r := &report{suite: suite{name: "core", title: "Core", field: confined},
			rows: []row{{step{name: name}, []outcome{rates(sliced, ours), rates(sliced, 100)}}}}
		if err := b.record(r); err != nil {
			t.Fatal(err)
		}
	}
	record("a, <b>", 300)
	record("c", 200)
	record("a, <b>", 50)
	text, err := os.ReadFile(filepath.Join(dir, "figures.svg"))
	var chart struct {
		Dots []string `xml:"circle>title"`
	}
	if err != nil || xml.Unmarshal(text, &chart) != nil || !slices.Equal(chart.Dots, []string{"a, <b>: 0.50", "c: 2.00"}) {
		t.Fatalf("the chart has the dots %q (%v)", chart.Dots, err)
	}
}
