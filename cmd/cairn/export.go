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
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"cairn/dump"
	"cairn/repair"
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

// exportFile writes nothing in the data directory. It goes through a repair if the data is too damaged for a start.
func exportFile(path string, options storage.Options, stderr io.Writer) (keys int64, err error) {
	if !storage.HasData(options) {
		return 0, fmt.Errorf("%s holds no cairn data", options.Dir)
	}
	signalled, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stopListening() // A signal becomes an error, so that no temporary file is left.
	scratch, err := os.MkdirTemp(filepath.Dir(path), "cairn-export-")
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(scratch)) }()
	borrowed, release, err := storage.Borrow(options, scratch)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, release()) }()
	store, err := storage.Open(borrowed)
	if errors.Is(err, storage.ErrCorrupt) {
		_, _ = fmt.Fprintf(stderr, "%v\nexporting what can be read\n", strings.ReplaceAll(err.Error(), scratch, options.Dir))
		repaired := options
		repaired.Dir = filepath.Join(scratch, "repaired")
		store, err = openRepaired(signalled, options, repaired, stderr)
	}
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, store.Close()) }()
	err = store.OutlastDamage(signalled, func() (err error) {
		keys, err = exportSnapshot(signalled, path, store, stderr)
		return err
	})
	return keys, err
}

func openRepaired(ctx context.Context, damaged, repaired storage.Options, stderr io.Writer) (*storage.Store, error) {
	_, err := repair.Run(ctx, damaged, repaired.Dir, func(finding repair.Finding) error {
		_, err := fmt.Fprintln(stderr, finding)
		return err
	})
	if err != nil {
		return nil, err
	}
	return storage.Open(repaired)
}

func exportSnapshot(ctx context.Context, path string, store *storage.Store, stderr io.Writer) (keys int64, err error) {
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
	err = safefile.Publish(ctx, path, func(out io.Writer) (err error) {
		keys, err = dump.Save(out, snapshot, save)
		return err
	})
	if err != nil {
		return 0, err
	}
	return keys, dump.LeftOut(snapshot, func(line string) error {
		_, err := fmt.Fprintln(stderr, "left out:", line)
		return err
	})
}
