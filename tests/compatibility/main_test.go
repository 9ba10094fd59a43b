// Package compatibility holds cairn's replies to those of a real Redis: recorded transcripts, random commands
// and Lua programs, the wire protocol, notifications and the command table.
package compatibility

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
