package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"cairn/repair"
	"cairn/storage"
)

const (
	reportFile = "repair-report.txt"
	// shownFindings of each kind are printed as well.
	shownFindings = 10
)

func repairCommand() *cobra.Command {
	var to string
	command := &cobra.Command{
		Use:   "repair --dir D --to NEW",
		Short: "Save all that can be read of a stopped server's damaged data into a new directory",
		Long: `Builds sound data in NEW from what can be read in D, which is not changed.

Every key that is lost, incomplete or perhaps out of date is listed in NEW/` + reportFile + `.
Prefer a replica or a backup, if there is one. NEW needs room for twice the data.`,
		Args: cobra.NoArgs,
	}
	storeOptions := storeFlags(command)
	command.Flags().StringVar(&to, "to", "", "a directory without data, which is created if need be")
	requireFlag(command, "to")
	command.RunE = func(*cobra.Command, []string) error {
		from, err := storeOptions()
		if err != nil {
			return err
		}
		if err := cmp.Or(refuseData(storage.Options{Dir: to}), refuseNested(from.Dir, to)); err != nil {
			return err
		}
		return handingOverRepair(from.Dir, to, func() error {
			if err := repairInto(from, to, command.OutOrStdout()); err != nil {
				return fmt.Errorf("nothing was saved: %w", err)
			}
			return nil
		})
	}
	return command
}

// handingOverRepair gives what a repair makes to the owner of the damaged data.
// That includes the directory itself, unless it has other files.
func handingOverRepair(from, to string, work func() error) error {
	model := filepath.Join(from, storage.Folder)
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	if entries, _ := os.ReadDir(to); len(entries) == 0 { // The repair reports one that cannot be read.
		return handingOver(model, to, work)
	}
	return handingOver(model, filepath.Join(to, storage.Folder), work)
}

// refuseNested keeps a repair from writing among the files that it must leave alone, which may look like no data at all.
func refuseNested(from, to string) error {
	damaged, err := os.Stat(filepath.Join(from, storage.Folder))
	if err != nil {
		return fmt.Errorf("no cairn data in %s", from)
	}
	path, err := filepath.Abs(filepath.Join(to, storage.Folder))
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, damaged) {
			return fmt.Errorf("--to must lie outside %s", filepath.Join(from, storage.Folder))
		}
	}
	return err
}

func repairInto(from storage.Options, to string, stdout io.Writer) error {
	signalled, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stopListening()
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	path := filepath.Join(to, reportFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It is synced before the new data counts.
	report, shown := bufio.NewWriter(file), map[repair.Kind]int{}
	summary, err := repair.RunWithKeptReport(signalled, from, to, func(finding repair.Finding) error {
		if shown[finding.Kind]++; shown[finding.Kind] <= shownFindings {
			_, _ = fmt.Fprintf(stdout, "%.500s\n", finding) // The file has it too.
		}
		_, err := fmt.Fprintln(report, finding)
		return err
	}, func() error { return cmp.Or(report.Flush(), file.Sync()) })
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(stdout, "saved %d keys and %d libraries in %s\n%s\n", summary.Keys, summary.Libraries, to, verdict(summary, path))
	return nil
}

func verdict(summary repair.Summary, reportPath string) string {
	found := summary.Findings
	if summary.IsComplete() {
		return "nothing is lost"
	}
	return fmt.Sprintf("%d keys are lost, %d are partial and %d may be stale; with %d ranges and %d notes, they are listed in %s",
		found[repair.Lost], found[repair.Partial], found[repair.Stale], found[repair.Range], found[repair.Notice], reportPath)
}
