package main

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"cairn/compare"
	"cairn/remote"
)

const (
	// couldNotCompare is the exit code of every failure, since 1 means that the data differs, as it does for diff.
	couldNotCompare = 2
	// compareHeapBytes leaves room for the program itself within 128 MB.
	compareHeapBytes = 64 << 20
)

func compareCommand() *cobra.Command {
	var (
		job    compare.Job
		logins [2]remote.Flags
		show   uint
	)
	command := &cobra.Command{
		Use:   "compare A B",
		Short: "Compare the data of two running servers or clusters",
		Long: "Compare the data of two running servers or clusters: Redis, Valkey or cairn. It only reads, and they may be in use.\n" +
			"The exit code is 0 if they are equal, 1 if they differ, and 2 if that could not be told.\n\n" + remote.SidesHelp("a", "b"),
		Example: `  cairn compare redis.example.com:6379 cairn.example.com:6379
  cairn compare rediss://reader@redis.example.com 127.0.0.1 --a-cacert ca.crt`,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if len(args) != 2 {
				return exitError{couldNotCompare, errors.New("compare takes two servers: cairn compare HOST:PORT HOST:PORT")}
			}
			if min(job.Settle, job.Patience, job.DeadlineSlack) < 0 {
				return exitError{couldNotCompare, errors.New("--settle, --patience and --deadline-slack cannot be negative")}
			}
			if job.A, err = logins[0].Server(args[0]); err != nil {
				return exitError{couldNotCompare, fmt.Errorf("server A: %w", err)}
			}
			if job.B, err = logins[1].Server(args[1]); err != nil {
				return exitError{couldNotCompare, fmt.Errorf("server B: %w", err)}
			}
			return runComparison(command, job, show)
		},
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exitError{couldNotCompare, err} })
	flags := command.Flags()
	common := remote.AddFlags(flags)
	logins = [2]remote.Flags{common.Side("a"), common.Side("b")}
	flags.DurationVar(&job.Settle, "settle", 2*time.Second, "how long a difference must stay as it is before it counts")
	flags.DurationVar(&job.Patience, "patience", 30*time.Second, "how long to wait for a key that keeps changing, or for a replica")
	flags.DurationVar(&job.DeadlineSlack, "deadline-slack", 0, "by how much two expiry times may differ")
	flags.BoolVar(&job.IgnoreUnreplicated, "ignore-unreplicated", false, "overlook what Redis does not always replicate: idle consumers, and counts of deliveries and reads")
	flags.UintVar(&show, "show", 1000, "how many findings of each kind to list, or 0 for all")
	return command
}

func runComparison(command *cobra.Command, job compare.Job, show uint) error {
	// The live heap is a few megabytes, so by default much of the time would go to collecting it.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(compareHeapBytes))
	ctx, stop := untilSignalled(command)
	defer stop()
	report := &compareReport{out: command.OutOrStdout(), status: command.ErrOrStderr(), show: show}
	summary, err := job.Run(ctx, report)
	if report.progress != nil {
		report.progress.finish()
	}
	if err != nil {
		return exitError{couldNotCompare, err}
	}
	if report.isCutShort {
		_, _ = fmt.Fprintln(report.out, "more were found: --show 0 lists them all") // The exit code tells the outcome.
	}
	found := summary.Findings
	_, _ = fmt.Fprintf(report.out, "keys: %d in A, %d in B; differing: %d, unsettled: %d, not compared: %d\n",
		summary.Keys[0], summary.Keys[1], found[compare.Differs], found[compare.Unsettled], found[compare.NotCompared])
	switch {
	case found[compare.Differs] > 0:
		return errors.New("the two differ")
	case found[compare.Unsettled]+found[compare.NotCompared] > 0:
		return exitError{couldNotCompare, errors.New("no difference was found, but not everything could be compared")}
	}
	_, _ = fmt.Fprintln(report.out, "A and B are equal")
	return nil
}

// compareReport lists findings on out, and shows progress on status.
type compareReport struct {
	out, status io.Writer
	progress    *progress
	show        uint
	shown       [3]uint
	isCutShort  bool
}

func (r *compareReport) Begin(keys int64) {
	r.progress = newProgress(r.status, "comparing", keys, inKeys)
}

// Advance stops at the total, which keys that were written meanwhile can exceed.
func (r *compareReport) Advance(keys int64) {
	r.progress.add(min(keys, r.progress.total-r.progress.done))
}

func (r *compareReport) Found(finding compare.Finding) {
	if r.show > 0 && r.shown[finding.Verdict] == r.show {
		r.isCutShort = true
		return
	}
	r.shown[finding.Verdict]++
	if bar := r.progress.bar; bar != nil {
		_ = bar.Clear() // It is drawn again below the line.
	}
	_, _ = fmt.Fprintln(r.out, finding) // The exit code tells the outcome.
}
