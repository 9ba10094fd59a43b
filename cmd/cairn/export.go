package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"cairn/dump"
	"cairn/safefile"
	"cairn/storage"
)

func exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export FILE",
		Short: "Write a stopped server's data as an RDB file, in zstd if its name ends in .zst",
		Args:  cobra.ExactArgs(1),
	}
	storeOptions := storeFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		options, err := storeOptions()
		if err != nil {
			return err
		}
		keys, err := exportFile(args[0], options, command.ErrOrStderr())
		if err != nil {
			return fmt.Errorf("export %s: %w", args[0], err)
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "exported %d keys\n", keys)
		return err
	}
	return command
}

func exportFile(path string, options storage.Options, stderr io.Writer) (keys int64, err error) {
	if !storage.HasData(options) {
		return 0, fmt.Errorf("%s holds no cairn data", options.Dir)
	}
	store, err := storage.Open(options)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, store.Close()) }()
	snapshot, err := store.Snapshot()
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, snapshot.Close()) }()

	var total int64
	for db := range snapshot.Databases() {
		total += snapshot.Count(db).Keys
	}
	written := newProgress(stderr, "exporting", total, inKeys)
	defer written.finish()
	save := dump.SaveOptions{Progress: func(keys int64) error {
		written.add(keys - written.done)
		return nil
	}}
	if extension := filepath.Ext(path); extension == ".zst" || extension == ".zstd" {
		save.Compression = dump.Zstd
	}
	err = publishFile(path, func(out io.Writer) (err error) {
		keys, err = dump.Save(out, snapshot, save)
		return err
	})
	return keys, err
}

// publishFile turns a signal into an error, so that no temporary file is left.
func publishFile(path string, write func(io.Writer) error) error {
	signalled, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stopListening()
	return safefile.Publish(signalled, path, write)
}
