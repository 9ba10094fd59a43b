// Package format opens the data directory, backup and cluster node that the first release wrote, and compares
// every key.
package format

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
