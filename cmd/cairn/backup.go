package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"cairn/backup"
	"cairn/remote"
)

func backupCommand() *cobra.Command {
	var (
		address  string
		login    remote.Flags
		to       destinationFlags
		job      backup.Job
		keep     string
		follow   bool
		interval time.Duration
	)
	command := &cobra.Command{
		Use:   "backup --addr HOST:PORT --to DEST",
		Short: "Take an incremental backup of a running server",
		Example: `  cairn backup --addr 127.0.0.1:6379 --to /backups/cairn
  cairn backup --addr /run/cairn.sock --to s3://bucket/cairn --follow --keep 7d`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // It is not quoted, since it may be a URL with a password.
				return errors.New("backup takes no argument but list or verify: give the server with --addr, and the destination with --to")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if interval <= 0 {
				return errors.New("--interval must be above 0")
			}
			if command.Flags().Changed("keep") {
				if job.Keep, err = backup.ParseRetention(keep); err != nil {
					return fmt.Errorf("--keep: %w", err)
				}
			}
			if job.Server, err = login.Server(address); err != nil {
				return fmt.Errorf("--addr: %w", err)
			}
			if job.To, err = to.open(); err != nil {
				return err
			}
			ctx, stop := untilSignalled(command)
			defer stop()
			report := &backupReport{command: command}
			if !follow {
				return job.Run(ctx, report)
			}
			report.quietFor = time.Minute
			defer report.flush()
			return job.Follow(ctx, interval, report)
		},
	}
	to.addTo(command, "to")
	flags := command.Flags()
	flags.StringVar(&address, "addr", "", "the server's host:port, the path of its Unix socket, or a redis:// or rediss:// URL")
	requireFlag(command, "addr")
	login = remote.AddFlags(flags)
	flags.BoolVar(&follow, "follow", false, "go on shipping the log until SIGTERM")
	flags.DurationVar(&interval, "interval", time.Second, "how often --follow ships the log")
	flags.BoolVar(&job.Full, "full", false, "take a new base that reuses nothing")
	flags.StringVar(&keep, "keep", "", "prune all but this many bases, or all but an age such as 36h or 7d")
	command.AddCommand(backupListCommand(), backupVerifyCommand())
	return command
}

// untilSignalled ends at the first SIGTERM or interrupt. A second one ends the process.
func untilSignalled(command *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
