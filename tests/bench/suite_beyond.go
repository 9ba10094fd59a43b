package main

import (
	"fmt"
	"slices"
	"strings"
)

// shape is a way to hold items of data. In its templates ITEM stands for an
// item's number, SIZE for its bytes and PART for a quarter of them.
type shape struct{ name, load, read, overwrite string }

var (
	stringShape   = shape{"strings", "SET key:ITEM {?SIZE}", "GET key:ITEM", "SET key:ITEM {?SIZE}"}
	hashShape     = shape{"hashes", "HSET key:ITEM f0 {?PART} f1 {?PART} f2 {?PART} f3 {?PART}", "HGETALL key:ITEM", "HSET key:ITEM f{4} {?PART}"}
	hugeHashShape = shape{name: "one hash", load: "HSET key ITEM {?SIZE}"}
	zsetShape     = shape{"sorted set", "ZADD key {1000000000} ITEM{@SIZE}", "ZSCORE key ITEM{@SIZE}", "ZADD key {1000000000} ITEM{@SIZE}"}
)

// dataset is a number of items of one shape and size, all of random bytes.
type dataset struct {
	shape
	size, items int
}

func (s shape) sized(size, megabytes int) dataset {
	return dataset{s, size, max(1, megabytes*megabyte/size)}
}

// The orders in which steps visit items, as the marks of their placeholders.
const eachOnce, uniform, zipfian = "#", "", "z"

// step fills in one of the shape's templates.
func (d dataset) step(template, order string) step {
	s := step{operation: strings.NewReplacer("ITEM", fmt.Sprintf("{%s%d}", order, d.items),
		"SIZE", fmt.Sprint(d.size), "PART", fmt.Sprint(d.size/4)).Replace(template), hits: true}
	if d.size > 16<<10 {
		s.pipeline = 2 // A longer one would measure buffering.
	}
	return s
}

func (d dataset) loading(name string) step {
	s := d.step(d.load, eachOnce)
	s.name, s.operations = name, d.items
	s.division = totalled // A load slows as the data grows.
	return s
}

func (d dataset) folder() string {
	return fmt.Sprintf("%s-%dx%d", strings.Fields(d.name)[0], d.items, d.size)
}

// gigabyte is 1000 MB, scaled by -megabytes.
func (b *bench) gigabyte() int { return b.megabytes * 2 / 5 }

func (b *bench) beyondSuite() suite {
	s := suite{name: "beyond", field: confined}
	for _, shape := range []shape{stringShape, hashShape, zsetShape} {
		for _, size := range []struct {
			name  string
			bytes int
		}{{"200 B", 200}, {"4 KB", 4 << 10}, {"100 KB", 100 << 10}} {
			if shape == zsetShape && size.bytes <= 4<<10 {
				continue // The shapes suite has these.
			}
			d, name := shape.sized(size.bytes, b.megabytes), shape.name+", "+size.name+", "
			load := d.loading(name + "load")
			load.title, load.floors = "Beyond memory: load", floors{"kvrocks": 1.5}
			scenario := scenario{keptAs: d.folder(), steps: slices.Concat(
				[]step{load, b.disk(name+"disk", false), b.disk(name+"disk with logs", true)},
				b.visits(d, name))}
			s.scenarios = append(s.scenarios, scenario)
		}
	}
	return s
}

// visits are the timed reads and overwrites of loaded data.
func (b *bench) visits(d dataset, prefix string) []step {
	visit := func(name, template, order string, floor float64) step {
		s := d.step(template, order)
		s.name, s.title, s.floors = prefix+name, "Beyond memory: "+name, floors{"kvrocks": floor}
		if template == d.overwrite {
			s.division = totalled // Its stalls for compactions are part of the figure.
		}
		s.duration, s.settled = b.duration, true
		return s
	}
	return []step{
		visit("Zipfian reads", d.read, zipfian, 2),
		visit("uniform reads", d.read, uniform, 1.3),
		visit("overwrites", d.overwrite, uniform, 1.3),
	}
}

func (b *bench) disk(name string, logs bool) step {
	s := step{name: name, duration: b.duration, division: once, action: func(n *node, _ step) (outcome, error) {
		if !logs {
			n.settle(10) // Some compactions begin only after a quiet spell.
		}
		used, err := diskUsed(n.dir, logs)
		return outcome{figure: used, unit: " MB"}, err
	}}
	if !logs {
		s.title, s.floors = "Beyond memory: disk used", floors{"kvrocks": 1}
	}
	return s
}

// keysSuite has many keys with tiny values, so that what a key itself costs in memory shows.
func (b *bench) keysSuite() suite {
	s := suite{name: "keys", title: "Millions of tiny keys", field: confined}
	for _, times := range []int{2, 10} {
		d := dataset{stringShape, 8, times * b.defaults.operations}
		name := fmt.Sprintf("%g million, ", float64(d.items)/1e6)
		scenario := steps(d.loading(name + "load"))
		for _, visit := range b.visits(d, name) {
			visit.title, visit.floors = "", nil
			scenario.steps = append(scenario.steps, visit)
		}
		s.scenarios = append(s.scenarios, scenario)
	}
	return s
}
