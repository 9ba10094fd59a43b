// Package cluster tests cluster mode with real processes: routing, moving slots, failovers, the nodes' files,
// and histories through random faults.
package cluster

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
