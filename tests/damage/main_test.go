// Package damage damages a server's files, and requires that no reply is wrong, that a sound copy heals the
// server, and that a repair lists what was lost.
package damage

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
