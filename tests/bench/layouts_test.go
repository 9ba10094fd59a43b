package main

import (
	"bufio"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
)

func TestShapesHitWhatTheyLoad(t *testing.T) {
	e := harness.StartEmbedded(t)
	c := e.Connect()
	b := &bench{defaults: step{connections: 2, pipeline: 32}, duration: time.Millisecond}
	n := &node{Process: &harness.Process{Address: e.Address()}, bench: b}
	for _, l := range append(shapeLayouts(1<<10, 1), stringsLayout(1<<10, 1)) {
		c.Must("FLUSHALL")
		for _, s := range b.shapeScenario(l).steps {
			if s.duration > 0 && s.operation != "" {
				if _, err := n.act(s); !errors.Is(err, errNothingFound) {
					t.Errorf("%s, without data: %v", s.name, err)
				}
			}
		}
		for _, s := range b.shapeScenario(l).steps {
			if s.operation == "" {
				continue // Strings have no ranges.
			}
			if _, err := n.act(s); err != nil {
				t.Errorf("%s: %v", s.name, err)
			}
		}
	}
}

func TestLoadFillsCollectionsOfSpreadSizes(t *testing.T) {
	l, rng := manyCollections(36, 1).ofHashes(), rand.New(rand.NewPCG(1, 1))
	load, fields := parseTemplate(l.loading().operation), map[string]map[string]bool{}
	for i := range uint64(l.items) {
		words := sentWords(t, load, i, rng)
		if size := len(words[2]) + len(words[3]); size != 36 {
			t.Fatalf("an item has %d bytes", size)
		}
		if fields[words[1]] == nil {
			fields[words[1]] = map[string]bool{}
		}
		fields[words[1]][words[2]] = true
	}
	var sizes []int
	total := 0
	for _, names := range fields {
		sizes, total = append(sizes, len(names)), total+len(names)
	}
	if least, most := slices.Min(sizes), slices.Max(sizes); total != l.items || least != 100 || most < 1500 || most > 2000 {
		t.Errorf("%d of %d items lie in hashes of %d to %d", total, l.items, least, most)
	}
}

func TestIndexesHaveNoLeadingZeros(t *testing.T) {
	rng, seen := rand.New(rand.NewPCG(1, 1)), map[int]bool{}
	for range 2000 {
		words := operation(t, "{i101} after:{+10}", 7, rng)
		index, _ := strconv.Atoi(words[0])
		if seen[index] = true; !slices.Equal(words, []string{strconv.Itoa(index), "after:7"}) {
			t.Fatalf("the words are %q", words)
		}
	}
	if len(seen) != 101 {
		t.Errorf("%d indexes were drawn, want 101", len(seen))
	}
}

func TestOnlyTheLastCallOfAScanMayBeEmpty(t *testing.T) {
	for _, c := range []struct {
		cursor uint64
		next   string
		want   error
	}{{5, "0", nil}, {5, "6", errNothingFound}, {0, "0", errNothingFound}} {
		if _, err := skipScanReply(bufio.NewReader(strings.NewReader("*2\r\n$1\r\n"+c.next+"\r\n*0\r\n")), c.cursor); !errors.Is(err, c.want) {
			t.Errorf("from %d to %s: %v, want %v", c.cursor, c.next, err, c.want)
		}
	}
}
