package main

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"cairn/storage"
)

func TestARepairWhoseReportIsNotDurableSavesNothing(t *testing.T) {
	from, to := storage.Options{Dir: t.TempDir()}, t.TempDir()
	if err := storage.Build(from, func(*storage.Store) error { return nil }); err != nil {
		t.Fatal(err)
	}
	report := filepath.Join(to, reportFile)
	if err := syscall.Mkfifo(report, 0o600); err != nil { // A pipe cannot be synced.
		t.Fatal(err)
	}
	reader, err := os.OpenFile(report, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reader.Close() }()
	err = repairInto(from, to, io.Discard)
	if saved := storage.HasData(storage.Options{Dir: to}); err == nil || saved {
		t.Errorf("the repair ended with %v, and HasData gives %v", err, saved)
	}
}
