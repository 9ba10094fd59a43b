package main

import (
	"flag"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"testing"

	"cairn/conf"
	"cairn/server"
	"cairn/tests/harness"
)

var profilePath = flag.String("write-profile", "", "the file for TestProfile's CPU profile; a relative path starts at tests/bench")

// TestProfile runs the core workloads, pipelined and not, on a server within this
// process. For a profile-guided build:
//
//	go test ./tests/bench -run TestProfile -write-profile ../../cmd/cairn/default.pgo
//
// Unlike -cpuprofile, that leaves out the check of the data at the end. Without the
// flag, it only tries each step with a few operations.
func TestProfile(t *testing.T) {
	port, err := harness.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	c := harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.Bind, o.Config.MaxMemory = []string{"127.0.0.1"}, conf.Default().MaxMemory
		o.Config.Port, _ = strconv.Atoi(port)
	}).Connect()
	b := &bench{defaults: step{operations: 500_000, connections: 50, pipeline: 32}, turns: 1}
	n := &node{Process: &harness.Process{Address: "127.0.0.1:" + port}, bench: b}
	most := 100
	if *profilePath != "" {
		most = endless
		defer startProfile(t)()
	}
	for _, scenario := range slices.Concat(coreSuite().scenarios, b.unpipelinedSuite().scenarios, b.waitingSuite().scenarios) {
		for _, s := range scenario.steps {
			s.operations = min(s.withDefaults(b.defaults).operations, most)
			if o, err := n.act(s); err != nil || o.operations != s.operations {
				t.Fatalf("%s: %d of %d operations (%v)", s.operation, o.operations, s.operations, err)
			}
		}
		c.Must("FLUSHALL")
	}
}

func startProfile(t *testing.T) (stop func()) {
	t.Helper()
	file, err := os.Create(*profilePath)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		pprof.StopCPUProfile()
		if err := file.Close(); err != nil {
			t.Error(err)
		}
	}
}
