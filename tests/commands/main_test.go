// Package commands tests what a comparison with Redis cannot show of the data commands: blocking, expiry,
// scripts, messages, scans, values larger than memory, and clients that work at once.
package commands

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
