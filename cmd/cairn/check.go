package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cairn/storage"
	"cairn/types/kinds"
)

func checkCommand() *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use:   "check",
		Short: "Verify the checksums, counts and indexes of a stopped server's data",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			report, err := storage.Check(storage.Options{Dir: dir, Log: warningLog(command.ErrOrStderr())}, kinds.Check)
			if err != nil {
				return fmt.Errorf("check failed:\n%w", err)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "ok: %d keys, %d pages, log position %v\n", report.Keys, report.Pages, report.Position)
			return err
		},
	}
	command.Flags().StringVar(&dir, "dir", ".", "the server's dir setting")
	return command
}
