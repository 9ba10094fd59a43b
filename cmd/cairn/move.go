package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cairn/dump/obstacle"
	"cairn/move"
	"cairn/remote"
)

func moveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "move SOURCE TARGET",
		Short: "Move a running Redis or Valkey, or a whole cluster, into a cairn or a cairn cluster",
		Long: `Copies SOURCE into TARGET, follows its writes, and says when it has caught up. Of a cluster, name any node.

The signal USR1, or --finish, then cuts over: it pauses the source's writes, confirms that the target has them all,
and lets clients write to the target. Only then is the exit status 0. If the command ends earlier, run it again to go on.

` + remote.SidesHelp("source", "target"),
		Args: cobra.ExactArgs(2),
	}
	var options move.Options
	flags := command.Flags()
	finish := flags.Bool("finish", false, "cut over as soon as the target has caught up")
	flags.DurationVar(&options.Pause, "pause", 24*time.Hour, "how long the source refuses writes after the cutover")
	flags.BoolVar(&options.Replace, "replace", false, "delete all that the target has, an unfinished move too")
	flags.BoolVar(&options.AcceptLoss, "accept-loss", false, "copy a shard anew even if it has lost data in a restart")
	abandon := flags.Bool("abandon", false, "end an unfinished move, and let clients write to the target as it is")
	flags.StringVar(&options.SpoolDir, "dir", ".", "the directory for what has been received but not yet applied")
	leaveOut := flags.String("leave-out-unsupported", "no", "whether to leave out what cairn cannot hold, and list it in "+obstacle.ListFile+" under --dir")
	command.MarkFlagsMutuallyExclusive("abandon", "finish")
	command.MarkFlagsMutuallyExclusive("abandon", "replace")
	login := remote.AddFlags(flags)
	source, target := login.Side("source"), login.Side("target")
	command.RunE = func(_ *cobra.Command, args []string) error {
		var sourceErr, targetErr error
		options.Source, sourceErr = source.Server(args[0])
		options.Target, targetErr = target.Server(args[1])
		switch err := cmp.Or(sourceErr, targetErr); {
		case err != nil:
			return err
		case *leaveOut != "yes" && *leaveOut != "no":
			return errors.New("--leave-out-unsupported must be yes or no")
		case options.Pause < time.Second:
			return errors.New("--pause must be at least 1s")
		}
		ctx, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		defer stopListening()
		display := newMoveDisplay(command.OutOrStdout())
		if *abandon {
			return abandonMove(ctx, options.Target, display)
		}
		return runMove(ctx, options, *finish, *leaveOut == "yes", display)
	}
	return command
}

func runMove(ctx context.Context, options move.Options, finish, leaveOut bool, display *moveDisplay) (err error) {
	asked, stopListening := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
	defer stopListening()
	if finish {
		signal.Ignore(syscall.SIGUSR1)
		stopListening()
	}
	options.Finish, options.Notice = asked.Done(), display.notice
	options.Report = func(status move.Status) { display.report(status, asked.Err() != nil) }
	if leaveOut {
		policy := obstacle.Policy{LeaveOut: true, Dir: options.SpoolDir, Log: slog.New(slog.NewTextHandler(display, nil))}
		journal, openErr := policy.OpenJournal()
		if openErr != nil {
			return openErr
		}
		defer func() { err = cmp.Or(err, journal.Close()) }()
		var listing sync.Mutex
		options.LeaveOut = func(o obstacle.Obstacle) error {
			listing.Lock()
			defer listing.Unlock()
			return journal.Note(o)
		}
	}
	err = move.Run(ctx, options)
	display.notice("")
	if errors.Is(err, move.ErrLeftPaused) {
		return fmt.Errorf("%w; run the move again to finish, or send the source's nodes CLIENT UNPAUSE to give up", err)
	} else if err != nil && ctx.Err() != nil {
		return errors.New("the move was stopped before it was finished: run it again to go on, or end it with --abandon")
	}
	return err
}

func abandonMove(ctx context.Context, target remote.Server, display *moveDisplay) error {
	hidden, err := move.Abandon(ctx, target)
	if err != nil {
		return err
	}
	display.notice("The move is abandoned. The target takes writes, and may lack some of the source's data.")
	if hidden > 0 {
		display.notice(fmt.Sprintf("%d keys were on their way between two shards. Their second copies have names that begin cairn-move:", hidden))
	}
	return nil
}

// moveDisplay shows a move's status: in place on a terminal, and elsewhere as a line every few seconds.
type moveDisplay struct {
	mu  sync.Mutex
	out io.Writer
	// width is the terminal's, or 0.
	width int
	// last is the status that was last shown, at a time.
	last        move.Status
	at          time.Time
	hasCaughtUp bool
}

func newMoveDisplay(out io.Writer) *moveDisplay {
	d := &moveDisplay{out: out, at: time.Now()}
	if file, ok := out.(*os.File); ok {
		d.width, _, _ = term.GetSize(int(file.Fd())) // It fails for what is no terminal.
	}
	return d
}

// Write takes the place of the status. What cannot be written does not stop the move.
func (d *moveDisplay) Write(text []byte) (int, error) {
	const clearLine = "\r\x1b[K"
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.width > 0 {
		_, _ = io.WriteString(d.out, clearLine)
	}
	_, _ = d.out.Write(text)
	return len(text), nil
}

func (d *moveDisplay) notice(text string) {
	if text != "" {
		text += "\n"
	}
	_, _ = io.WriteString(d, text)
}

// report is called by one goroutine.
func (d *moveDisplay) report(status move.Status, finishing bool) {
	interval, isNews := progressLineInterval, status.CaughtUp && !d.hasCaughtUp
	if d.width > 0 {
		interval = time.Second
	}
	if elapsed := time.Since(d.at); elapsed >= interval || isNews {
		if line := statusLine(status, d.last, elapsed); d.width > 0 {
			_, _ = fmt.Fprintf(d, "%.*s", d.width-1, line)
		} else {
			d.notice(line)
		}
		d.last, d.at = status, time.Now()
	}
	if isNews && !finishing {
		d.notice(fmt.Sprintf("Caught up, and following. When you are ready to cut over, run: kill -USR1 %d", os.Getpid()))
	}
	d.hasCaughtUp = d.hasCaughtUp || isNews
}

func statusLine(now, before move.Status, elapsed time.Duration) string {
	rate := func(count int64) string { return humanize.Comma(int64(float64(count) / elapsed.Seconds())) }
	state := "catching up"
	switch {
	case now.Trouble != nil:
		return "trying again: " + now.Trouble.Error()
	case now.Copying > 0:
		return fmt.Sprintf("copying %d of %d shards: %s of %s keys (%d%%), %s keys/s", now.Copying, now.Shards,
			humanize.Comma(now.Copied), humanize.Comma(now.Keys), 100*now.Copied/max(1, now.Keys), rate(now.Restored-before.Restored))
	case now.CaughtUp:
		state = "caught up"
	}
	return fmt.Sprintf("%s: %s keys, %s writes/s, %s behind", state, humanize.Comma(now.Keys), rate(now.Writes-before.Writes), humanize.Bytes(uint64(now.BehindBytes)))
}
