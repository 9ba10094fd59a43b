package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cairn/storage"
	"cairn/types/kinds"
)

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Verify the checksums, counts and indexes of a stopped server's data",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := offlineSettings(command)
			if err != nil {
				return err
			}
			report, err := storage.Check(storage.Options{Dir: config.Dir, Log: warningLog(command.ErrOrStderr())}, kinds.Check)
			if err != nil {
				return fmt.Errorf("check failed:\n%w", err)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "ok: %d keys, %d pages, log position %v\n", report.Keys, report.Pages, report.Position)
			return err
		},
	}
	command.Flags().String("dir", ".", "the server's dir setting")
	return command
}
