package commands

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

// scanned is a database or a collection, with the commands that change and scan it.
type scanned struct {
	add, remove, scan []string
	before, after     []string // The arguments around each name that is added.
}

var scannedKinds = map[string]scanned{
	"SCAN":  {add: []string{"MSET"}, remove: []string{"DEL"}, scan: []string{"SCAN"}, after: []string{"1"}},
	"HSCAN": {add: []string{"HSET", "h"}, remove: []string{"HDEL", "h"}, scan: []string{"HSCAN", "h"}, after: []string{"1"}},
	"SSCAN": {add: []string{"SADD", "s"}, remove: []string{"SREM", "s"}, scan: []string{"SSCAN", "s"}},
	"ZSCAN": {add: []string{"ZADD", "z"}, remove: []string{"ZREM", "z"}, scan: []string{"ZSCAN", "z"}, before: []string{"1"}},
}

func (s scanned) fill(c *harness.Client, names []string) {
	args := slices.Clone(s.add)
	for _, name := range names {
		args = append(append(append(args, s.before...), name), s.after...)
	}
	c.Must(args...)
}

func numberedNames(prefix string, from, to int) (names []string) {
	for n := from; n < to; n++ {
		names = append(names, fmt.Sprintf("%s%07d", prefix, n))
	}
	return names
}

// scanRun is one client's scan.
type scanRun struct {
	scanned
	options        []string
	cursor         string
	calls, largest int
	seen           map[string]bool
}

func (s scanned) begin(options ...string) *scanRun {
	return &scanRun{scanned: s, options: options, cursor: "0", seen: map[string]bool{}}
}

// step makes a call, and returns the names that it gave.
func (r *scanRun) step(t *testing.T, c *harness.Client) []string {
	t.Helper()
	reply := c.Must(slices.Concat(r.scan, []string{r.cursor}, r.options)...).Texts()
	names := slices.DeleteFunc(reply[1:], func(text string) bool { return text == "1" })
	r.cursor, r.calls, r.largest = reply[0], r.calls+1, max(r.largest, len(names))
	if _, err := strconv.ParseUint(r.cursor, 10, 53); err != nil {
		t.Fatalf("JavaScript cannot hold the cursor: %v", err)
	}
	for _, name := range names {
		r.seen[name] = true
	}
	return names
}

func (r *scanRun) ended() bool { return r.calls > 0 && r.cursor == "0" }

func (r *scanRun) require(t *testing.T, names []string, maxLargest int) {
	t.Helper()
	if !r.ended() {
		t.Fatalf("%s has not ended after %d calls", r.scan[0], r.calls)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !r.seen[name] }); i >= 0 {
		t.Fatalf("%s missed name %d", r.scan[0], i)
	}
	if r.largest > maxLargest {
		t.Fatalf("%s gave %d names at once", r.scan[0], r.largest)
	}
}

func startForScans(t *testing.T) *harness.Embedded {
	t.Helper()
	t.Parallel()
	return harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync = true })
}

func TestAScanEndsWhileNamesAreAddedAheadOfIt(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	const size, churn, maxCalls = 2000, 120, 45
	chase := func(t *testing.T, c *harness.Client, kind scanned, tag string, options ...string) {
		t.Helper()
		// Some names lie beyond the queue, so the last name at the start is no bound.
		job, lasting := tag+"job:", slices.Concat(numberedNames(tag+"j:", 0, 5), numberedNames(tag+"jz:", 0, 5))
		c.Must("FLUSHALL")
		kind.fill(c, append(numberedNames(job, 0, size), lasting...))
		run := kind.begin(append(options, "COUNT", "100")...)
		for oldest := 0; !run.ended() && run.calls < maxCalls; oldest += churn {
			run.step(t, c)
			kind.fill(c, numberedNames(job, oldest+size, oldest+size+churn))
			c.Must(slices.Concat(kind.remove, numberedNames(job, oldest, oldest+churn))...)
		}
		run.require(t, lasting, 8*churn)
	}
	c := startForScans(t).Connect()
	for name, kind := range scannedKinds {
		t.Run(name, func(t *testing.T) {
			chase(t, c, kind, "")
			chase(t, c, kind, "", "MATCH", "j*")
		})
	}
	t.Run("cluster", func(t *testing.T) {
		_, c := harness.StartLoneNode(t, harness.TempDir(t))
		c.Must("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
		harness.AwaitClusterUp(t, c)
		chase(t, c, scannedKinds["SCAN"], "{q}")
		chase(t, c, scannedKinds["SCAN"], "{q}", "MATCH", "{q}j*")

		scattered := numberedNames("key:", 0, 300)
		for _, name := range scattered {
			c.Must("SET", name, "1")
		}
		run := scannedKinds["SCAN"].begin("MATCH", "key:*", "COUNT", "7")
		for !run.ended() && run.calls < 400 {
			run.step(t, c)
		}
		run.require(t, scattered, 7)
	})
}

func TestAnUndisturbedScanKeepsToItsCount(t *testing.T) {
	c, names := startForScans(t).Connect(), numberedNames("name:", 0, 1000)
	for _, kind := range scannedKinds {
		for _, deletes := range []bool{false, true} {
			kind.fill(c, names)
			run := kind.begin("COUNT", "200")
			for !run.ended() && run.calls < 5 {
				if found := run.step(t, c); deletes {
					c.Must(slices.Concat(kind.remove, found)...)
				}
			}
			run.require(t, names, 200)
		}
	}
}

func TestInterleavedScansOfLongNamesEnd(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	c, set := startForScans(t).Connect(), scannedKinds["SSCAN"]
	var distinct []string
	for n := range 6 {
		distinct = append(distinct, workload.Noise(n, 100<<10))
	}
	for _, test := range []struct {
		names          []string
		scans, largest int
	}{
		{distinct, 100, 1},
		{numberedNames(workload.Noise(0, 100<<10), 0, 6), 100, 6},
		{numberedNames(workload.Noise(0, 500<<10), 0, 6), 2, 6},
	} {
		c.Must("FLUSHALL")
		set.fill(c, test.names)
		var runs []*scanRun
		for range test.scans {
			runs = append(runs, set.begin("COUNT", "1"))
		}
		for range 15 {
			for _, run := range runs {
				if !run.ended() {
					run.step(t, c)
				}
			}
		}
		for _, run := range runs {
			run.require(t, test.names, test.largest)
		}
	}
}

func TestAScanEndsThoughNoServerKnowsItsCursors(t *testing.T) {
	t.Parallel()
	primary, replica, _ := peers.StartPair(t)
	names := numberedNames("name:", 0, 1000)
	for _, kind := range scannedKinds {
		kind.fill(primary.Client, names)
	}
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	for _, kind := range scannedKinds {
		run := kind.begin()
		for !run.ended() && run.calls < 20 {
			run.step(t, []*peers.Peer{primary, replica}[run.calls%2].Client)
		}
		run.require(t, names, len(names)+len(scannedKinds))
	}
	run := scannedKinds["SCAN"].begin("COUNT", "200")
	for !run.ended() && run.calls < 6 {
		run.step(t, replica.Client)
		replica.RestartAndConnect()
	}
	run.require(t, names, len(names)+len(scannedKinds))
}
