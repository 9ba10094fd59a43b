package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"cairn/backup"
)

func backupListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list --from DEST", Short: "Show the backups, and the times that they can restore"}
	return readingBackups(command, func(_ context.Context, command *cobra.Command, r *backup.Repository) error {
		for _, damage := range r.Damage {
			(&backupReport{command: command}).Warn(damage.Error())
		}
		var table strings.Builder
		table.WriteString("STEPS\tFROM\tTO\tBASE\tLOG\n")
		for _, c := range r.Chains {
			fmt.Fprintf(&table, "%d-%d\t%s\t%s\t%s\t%s\n", c.First, c.Last, c.Start.Time, c.End.Time, byteSize(c.BaseBytes), byteSize(c.LogBytes()))
		}
		spans := r.Covered()
		for i := 1; i < len(spans); i++ {
			fmt.Fprintf(&table, "times between %s and %s cannot be restored\n", spans[i-1].To, spans[i].From)
		}
		out := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		if _, err := io.WriteString(out, table.String()); err != nil {
			return err
		}
		return out.Flush()
	})
}

func backupVerifyCommand() *cobra.Command {
	command := &cobra.Command{Use: "verify --from DEST", Short: "Read every backup and check its checksums"}
	return readingBackups(command, func(ctx context.Context, command *cobra.Command, r *backup.Repository) error {
		report := &backupReport{command: command}
		if err := r.Verify(ctx, report); err != nil {
			return fmt.Errorf("verify failed:\n%w", err)
		}
		for _, span := range r.Covered() {
			report.say("ok: %s", span)
		}
		return nil
	})
}
