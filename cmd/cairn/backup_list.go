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
			from, to := "-", "-"
			if span := c.Covered(); !span.IsEmpty() {
				from, to = span.From.String(), span.To.String()
			}
			fmt.Fprintf(&table, "%d-%d\t%s\t%s\t%s\t%s\n", c.First, c.Last, from, to, byteSize(c.BaseBytes), byteSize(c.LogBytes()))
		}
		spans := r.Covered()
		for i := 1; i < len(spans); i++ {
			fmt.Fprintf(&table, "times between %s and %s cannot be restored\n", spans[i-1].To, spans[i].From)
		}
		for i, c := range r.Chains {
			if c.Superseded {
				fmt.Fprintf(&table, "steps %d-%d go on to %s, but another node had taken over: see restore --chain\n", c.First, c.Last, c.Taken)
			} else if i == len(r.Chains)-1 && c.End.Time < c.Taken {
				fmt.Fprintf(&table, "step %d was taken at %s, but its server could not rule out writes on another node until then\n", c.Last, c.Taken)
			}
		}
		out := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		if _, err := io.WriteString(out, table.String()); err != nil {
			return err
		}
		return out.Flush()
	})
}

func backupVerifyCommand() *cobra.Command {
	command := &cobra.Command{Use: "verify --from DEST", Short: "Read every backup and check its content"}
	return readingBackups(command, func(ctx context.Context, command *cobra.Command, r *backup.Repository) error {
		report := &backupReport{command: command}
		if err := r.Verify(ctx, report); err != nil {
			return fmt.Errorf("verify failed:\n%w", err)
		}
		spans := r.Covered()
		for _, span := range spans {
			report.say("ok: %s", span)
		}
		if len(spans) == 0 {
			report.say("ok: the latest state")
		}
		return nil
	})
}
