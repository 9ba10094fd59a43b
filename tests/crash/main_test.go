// Package crash cuts the power, kills the server and fails its syncs, and requires that every acknowledged
// write survives.
package crash

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
