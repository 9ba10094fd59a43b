// Package replication tests primaries and replicas, alone and under real sentinels, through restarts, cut
// links and promotions.
package replication

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
