package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"cairn/dump"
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

// publishFile leaves either the whole file, durably, or what was there before.
func publishFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file, and would be replaced by one")
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }() // Its sync is what counts.
	signalled, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stopListening()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder.Name()), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // There is an error to report already, or nothing to clean.
	if err := write(interruptibleWriter{signalled, file}); err != nil {
		return err
	}
	return cmp.Or(file.CloseAtomicallyReplace(), folder.Sync())
}

// interruptibleWriter turns a signal into an error, so that no temporary file is left.
type interruptibleWriter struct {
	signalled context.Context
	out       io.Writer
}

func (w interruptibleWriter) Write(b []byte) (int, error) {
	if err := context.Cause(w.signalled); err != nil {
		return 0, err
	}
	return w.out.Write(b)
}
