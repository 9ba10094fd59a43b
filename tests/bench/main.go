// Command bench measures cairn beside Kvrocks and Redis. Each scenario runs on a
// new server of each kind, on loopback, with the same operations. The servers take
// short turns, and the figures are medians, because a machine's speed drifts.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"cairn/tests/harness"
)

// bench is one run: what the flags ask for, and what has been measured.
type bench struct {
	defaults         step
	megabytes        int
	shapesMegabytes  int
	starved          starvation
	duration         time.Duration // Of a timed step.
	settleLimit      time.Duration
	selected         *regexp.Regexp
	turns            int
	servers          []string     // The names of those to measure.
	baselines        []string     // Other builds of cairn.
	certificate      *certificate // Nil without -tls.
	showTargets      bool
	cairn, dir, keep string
	cairnArgs        []string
	recordPath       string
	failures         int // cairn's.
}

const usualConnections = 50

// variant tells the rows of a run with other connections than the usual ones from the usual rows.
func (b *bench) variant() (suffix string) {
	if n := b.defaults.connections; n == 1 {
		suffix = ", 1 connection"
	} else if n != usualConnections {
		suffix = fmt.Sprintf(", %d connections", n)
	}
	if b.certificate != nil {
		suffix += ", TLS"
	}
	return suffix
}

func main() {
	holdIfAsked()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// removeOnSignal keeps an interrupted run from leaving gigabytes behind.
func removeOnSignal(dir string) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	<-signals
	for range 3 { // A server may still be adding files.
		_ = os.RemoveAll(dir)
	}
	os.Exit(1)
}

func run() (err error) {
	var b bench
	flag.IntVar(&b.defaults.operations, "operations", 1_000_000, "operations in a step, unless it is timed or has its own number")
	flag.IntVar(&b.defaults.connections, "connections", usualConnections, "connections")
	flag.IntVar(&b.defaults.pipeline, "pipeline", 32, "operations that a connection sends at once")
	flag.IntVar(&b.megabytes, "megabytes", 2500, "size of the data that does not fit in memory, except in the shapes and starved suites")
	flag.IntVar(&b.shapesMegabytes, "shapes-megabytes", 640, "size of the items' names and values in the shapes suite; maxmemory is a fifth of it, and at least 32mb")
	flag.IntVar(&b.starved.data, "starved-megabytes", 1500, "size of the items' names and values in the starved suite")
	flag.IntVar(&b.starved.left, "starved-left", 500, "megabytes of the machine's memory that the starved suite leaves to the server and the page cache")
	flag.IntVar(&b.starved.budget, "starved-maxmemory", 128, "cairn's maxmemory in the starved suite, in megabytes")
	seconds := flag.Float64("seconds", 5, "length of a timed step")
	flag.DurationVar(&b.settleLimit, "settle", 3*time.Minute, "longest wait for a server's background work to end")
	only := flag.String("run", "", "measure the rows whose \"suite/row\" this regular expression matches")
	servers := flag.String("servers", "cairn,kvrocks,redis", "the servers to measure; the unpipelined suites also have kvrocks-sync")
	flag.IntVar(&b.turns, "turns", 5, "turns that each server takes at a step")
	flag.Func("baseline", "another cairn `binary` to measure; may be given several times", func(binary string) error {
		b.baselines = append(b.baselines, binary)
		_, err := exec.LookPath(binary)
		return err
	})
	overTLS := flag.Bool("tls", false, "send the load over TLS")
	flag.BoolVar(&b.showTargets, "targets", false, "show cairn's targets, and mark the rows that miss them")
	flag.StringVar(&b.cairn, "cairn", "", "a cairn binary to use instead of building one")
	cairnArgs := flag.String("cairn-args", "", "more arguments for cairn")
	flag.StringVar(&b.keep, "keep", "", "a directory in which the beyond and restart suites keep their data, and find it loaded the next time")
	flag.StringVar(&b.recordPath, "record", "", "a CSV file to merge the figures into; their chart is drawn beside it")
	importMegabytes := flag.Int("import", 0, "instead of the suites, time the import of an RDB file of this many megabytes")
	flag.Parse()
	if min(b.turns, b.defaults.operations, b.defaults.connections, b.defaults.pipeline, b.shapesMegabytes, b.starved.data, b.starved.left, b.starved.budget) < 1 {
		return errors.New("-turns, -operations, -connections, -pipeline and the sizes of -shapes and -starved must be at least 1")
	}
	b.duration = time.Duration(*seconds * float64(time.Second))
	b.servers, b.cairnArgs = strings.Split(*servers, ","), strings.Fields(*cairnArgs)
	if b.selected, err = regexp.Compile(*only); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "cairn-bench"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()
	go removeOnSignal(b.dir)
	if *overTLS {
		if b.certificate, err = newCertificate(b.dir); err != nil {
			return err
		}
	}
	if b.cairn == "" {
		if b.cairn, err = harness.BuildCairn(filepath.Join(b.dir, "bin")); err != nil {
			return err
		}
	}
	if *importMegabytes > 0 {
		return b.measureImport(*importMegabytes)
	}
	runtime.GOMAXPROCS(max(1, runtime.NumCPU()/2)) // Leaves the server at least half the machine.
	return b.run()
}
