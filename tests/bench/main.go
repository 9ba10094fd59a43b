// Command bench measures cairn beside Kvrocks and Redis. Each scenario runs on a
// new server of each kind in turn, on loopback, with the same operations.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"cairn/tests/harness"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var defaults step
	flag.IntVar(&defaults.operations, "operations", 1_000_000, "operations in a step, unless it has its own number")
	flag.IntVar(&defaults.connections, "connections", 50, "connections")
	flag.IntVar(&defaults.pipeline, "pipeline", 32, "operations that a connection sends at once")
	only := flag.String("run", "", "run the scenarios in which this regular expression matches a \"suite/step\"")
	servers := flag.String("servers", "cairn,kvrocks,redis", "the servers to measure")
	cairn := flag.String("cairn", "", "a cairn binary to use instead of building one")
	cairnArgs := flag.String("cairn-args", "", "more arguments for cairn")
	importMegabytes := flag.Int("import", 0, "instead of the suites, time the import of an RDB file of this many megabytes")
	flag.Parse()
	selected, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "cairn-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if *cairn == "" {
		if *cairn, err = harness.BuildCairn(filepath.Join(dir, "bin")); err != nil {
			return err
		}
	}
	if *importMegabytes > 0 {
		return measureImport(*cairn, dir, *importMegabytes)
	}
	field := slices.DeleteFunc(contenders(*cairn, strings.Fields(*cairnArgs)), func(c contender) bool {
		return !slices.Contains(strings.Split(*servers, ","), c.name)
	})
	if len(field) == 0 {
		return fmt.Errorf("no such servers: %s", *servers)
	}
	runtime.GOMAXPROCS(max(1, runtime.NumCPU()/2)) // Leaves the server at least half the machine.
	for _, s := range suites() {
		if err := s.matching(selected).run(field, defaults, dir); err != nil {
			return err
		}
	}
	return nil
}

// suite is the scenarios of one table.
type suite struct {
	name      string
	scenarios []scenario
}

// scenario is steps that run one after the other on the same data.
type scenario struct {
	steps   []step
	without string // A server that is left out.
}

func (s suite) matching(selected *regexp.Regexp) suite {
	s.scenarios = slices.DeleteFunc(s.scenarios, func(candidate scenario) bool {
		return !slices.ContainsFunc(candidate.names(), func(name string) bool { return selected.MatchString(s.name + "/" + name) })
	})
	return s
}

func (s scenario) names() []string {
	var names []string
	for _, step := range s.steps {
		if step.name != "" {
			names = append(names, step.name)
		}
	}
	return names
}

func (s suite) run(field []contender, defaults step, dir string) error {
	if len(s.scenarios) == 0 {
		return nil
	}
	var r report
	for _, c := range field {
		r.servers = append(r.servers, c.name)
	}
	r.begin(s.name)
	for _, scenario := range s.scenarios {
		rows := make([][]outcome, len(scenario.names()))
		for _, c := range field {
			outcomes, err := make([]outcome, len(rows)), error(nil)
			if c.name != scenario.without {
				outcomes, err = c.measure(scenario, defaults, dir)
			}
			if err != nil {
				return err
			}
			for i, o := range outcomes {
				rows[i] = append(rows[i], o)
			}
		}
		for i, name := range scenario.names() {
			r.row(name, rows[i])
		}
	}
	r.end()
	return nil
}
