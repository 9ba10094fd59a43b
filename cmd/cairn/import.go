package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"cairn/conf"
	"cairn/dump/obstacle"
	"cairn/server/importer"
)

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Load an RDB or AOF of Redis or Valkey into a directory without data",
		Long: `Loads Redis's or Valkey's data into a directory that has none of cairn's.

FILE is an RDB file, plain or in zstd, an AOF, the manifest of a multi-part AOF,
or the appendonlydir that holds it.`,
		Args: cobra.ExactArgs(1),
	}
	storeOptions := storeFlags(command)
	command.Flags().String("cluster-enabled", "no", "the server's cluster-enabled setting")
	command.Flags().String("storage-format", "auto", "the server's storage-format setting")
	loadTruncated := command.Flags().String("aof-load-truncated", "yes", "whether to import an AOF without the unfinished command or transaction at its end")
	leaveOut := command.Flags().String("leave-out-unsupported", "no", "whether to leave out what cairn cannot hold, and list it in "+obstacle.ListFile+" under --dir")
	renames := renameFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		options, err := storeOptions()
		if err != nil {
			return err
		}
		settings, _, err := conf.Load([]string{"--aof-load-truncated=" + *loadTruncated, "--leave-out-unsupported=" + *leaveOut}, nil)
		if err != nil {
			return err
		}
		importing := importer.Options{Store: options, LoadTruncated: settings.Snapshots.AOFLoadTruncated, LeaveOut: settings.Snapshots.LeaveOutUnsupported}
		importing.Renames = *renames
		summary, err := importFile(args[0], importing, command.ErrOrStderr())
		if err != nil {
			return fmt.Errorf("nothing was imported: %w", err)
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "imported %d keys and %d libraries; dropped %d expired or empty keys\n",
			summary.Keys, summary.Libraries, summary.Dropped)
		if err == nil && importing.LeaveOut && len(summary.LeftOut) > 0 {
			_, err = fmt.Fprintln(command.OutOrStdout(), "what was left out is listed in", filepath.Join(options.Dir, obstacle.ListFile))
		}
		return err
	}
	return command
}

func importFile(path string, options importer.Options, stderr io.Writer) (importer.Imported, error) {
	signalled, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stopListening()
	read := lateProgress{out: stderr, job: "importing", unit: inBytes}
	defer read.finish()
	options.Progress = read.reach
	return importer.Import(signalled, path, options)
}
