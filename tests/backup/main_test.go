// Package backup tests the copies that a running server gives: backups with their restores, and the RDB files
// that it saves.
package backup

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
