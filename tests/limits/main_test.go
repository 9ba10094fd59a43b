// Package limits tests a server that is short of memory, disk space or file descriptors, or whose clients ask
// for more than their share.
package limits

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
