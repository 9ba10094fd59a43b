// Package operating tests what an operator uses: the command line, settings, users, TLS, INFO, metrics and
// the commands that manage clients.
package operating

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
