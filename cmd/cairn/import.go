package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"cairn/dump"
	"cairn/storage"
)

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Load an RDB file of Redis or Valkey, plain or in zstd, into a directory without data",
		Args:  cobra.ExactArgs(1),
	}
	storeOptions := storeFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		options, err := storeOptions()
		if err != nil {
			return err
		}
		summary, err := importFile(args[0], options, command.ErrOrStderr())
		if err != nil {
			return fmt.Errorf("import %s: %w", args[0], err)
		}
		for _, module := range summary.SkippedModules {
			options.Log.Warn("a module's data outside the keys was left out", "module", module)
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "imported %d keys and %d libraries; dropped %d expired or empty keys\n",
			summary.Keys, summary.Libraries, summary.Dropped)
		return err
	}
	return command
}

func importFile(path string, options storage.Options, stderr io.Writer) (summary dump.Summary, err error) {
	file, err := os.Open(path)
	if err != nil {
		return summary, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	info, err := file.Stat()
	if err != nil {
		return summary, err
	}
	read := newProgress(stderr, "importing", info.Size(), inBytes)
	defer read.finish()
	err = storage.Build(options, func(store *storage.Store) (err error) {
		summary, err = dump.Load(io.TeeReader(file, read), store)
		return err
	})
	return summary, err
}
