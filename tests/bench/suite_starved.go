package main

// starvation is the sizes of the starved suite, in megabytes.
type starvation struct {
	data   int
	left   int // To the server and the page cache together.
	budget int
}

// starvedSuite has far more data than the page cache can hold. A suspended server
// would keep its memory and its share of that cache, so the servers run apart.
func (b *bench) starvedSuite() suite {
	s := suite{name: "starved", field: confinedTo(b.starved.budget), memoryLeft: b.starved.left}
	many := manyCollections(200, b.starved.data)
	for _, l := range []layout{stringsLayout(1<<10, b.starved.data), many.ofHashes(), many.ofSortedSets()} {
		read := func(name, order string, pipeline int) step {
			s := l.step(name, l.read, order)
			s.pipeline, s.duration = pipeline, 4*b.duration // The caches fill at the disk's pace.
			return s
		}
		scenario := scenario{apart: true, steps: []step{l.loading(),
			read("uniform reads", uniform, 0), read("unpipelined uniform reads", uniform, 1),
			read("Zipfian reads", zipfian, 0), read("unpipelined Zipfian reads", zipfian, 1),
			l.writing("overwrites", l.write, uniform, 2)}}
		for i := range scenario.steps {
			step := &scenario.steps[i]
			step.title, step.floors, step.mostP99 = "Starved: "+step.lastName(), floors{"kvrocks": 1.3}, 1
		}
		s.scenarios = append(s.scenarios, scenario)
	}
	return s
}
