// Package migration tests the ways in and out for data: RDB files, AOFs, following a live Redis or Valkey,
// and MIGRATE.
package migration

import (
	"os"
	"testing"

	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
