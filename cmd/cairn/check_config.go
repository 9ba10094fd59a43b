package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cairn/conf"
)

func checkConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check-config FILE [--name value ...]",
		Short: "List every problem of a configuration, and what in it has no effect",
		Long: `Reads the settings as a start would: the file, CAIRN_* variables and flags, and
the ACL file and certificates that they name. It changes nothing and opens no
port. It exits with 1 if there is a problem that would stop a start.`,
		Example: `  cairn check-config /etc/redis/redis.conf
  cairn check-config redis-server --appendonly yes --include master.conf`,
		DisableFlagParsing:    true, // As for the server itself.
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
				return command.Help()
			}
			report := readSettings(args)
			if _, err := io.WriteString(command.OutOrStdout(), describeSettings(report)); err != nil || len(report.Problems) == 0 {
				return err
			}
			return errors.New("a server would not start with these settings")
		},
	}
}

func describeSettings(report *conf.Report) string {
	var problems []string
	for _, problem := range report.Problems {
		problems = append(problems, problem.Error())
	}
	text := section("Without effect", report.WithoutEffect) +
		section("Warnings", slices.Concat(report.Warnings, surprises(report))) +
		section("Problems", problems)
	if problems == nil {
		text += "ok: there are no problems\n"
	}
	return text
}

func section(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%d):\n  %s\n\n", title, len(lines), strings.Join(lines, "\n  "))
}

// surprises are where settings that suit cairn meant something else to Redis. A start does not repeat them.
func surprises(report *conf.Report) (lines []string) {
	config := report.Config
	if !report.Gives("bind") && slices.Equal(config.Bind, conf.Default().Bind) && (config.Port != 0 || config.TLS.Port != 0) {
		lines = append(lines, "without bind, cairn listens only on loopback, and Redis on all addresses; add 'bind * -::*' for that")
	}
	if report.Gives("maxmemory") {
		lines = append(lines, fmt.Sprintf("%s: maxmemory gives the process %d MB, and does not limit the data", report.Place("maxmemory"), config.MaxMemory>>20))
	}
	return lines
}
