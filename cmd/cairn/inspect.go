package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cairn/inspect"
	"cairn/remote"
	"cairn/storage"
)

// couldNotInspect is the exit code of every failure, since 1 means that something would not move.
const couldNotInspect = 2

func inspectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "inspect FILE | SERVER",
		Short: "Say what of a Redis's or Valkey's data would not move to cairn",
		Long: `Says what of a Redis's or Valkey's data would not move to cairn. It changes nothing.

FILE is whatever import takes. SERVER is HOST:PORT, a Unix socket or a redis:// URL.
In a cluster any node will do.

The exit code is 0 if everything would move, 1 if not, and 2 if that could not be told.`,
		Example: `  cairn inspect /var/lib/redis/dump.rdb
  cairn inspect rediss://reader@redis.example.com --list >left-out.txt`,
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exitError{couldNotInspect, err} })
	flags := command.Flags()
	storeOptions, login := storeFlags(command), remote.AddFlags(flags)
	flags.String("cluster-enabled", "no", "the server's cluster-enabled setting")
	list := flags.Bool("list", false, "print a line for everything that would not move, and the report on standard error")
	dir := flags.Lookup("dir")
	dir.DefValue, dir.Usage = "", "where to keep temporary data while a file is read, instead of the system's temporary folder"
	command.RunE = func(_ *cobra.Command, args []string) error {
		target, err := storeOptions()
		if len(args) != 1 {
			err = errors.New("inspect takes a file or a server: cairn inspect dump.rdb, or cairn inspect HOST:PORT")
		}
		if err != nil {
			return exitError{couldNotInspect, err}
		}
		if !dir.Changed {
			target.Dir = ""
		}
		options, out := inspect.Options{Target: target}, command.OutOrStdout()
		if *list {
			options.List, out = out, command.ErrOrStderr()
		}
		report, err := runInspection(command, args[0], login, options)
		switch err = cmp.Or(err, printReport(out, report, err == nil)); {
		case err != nil:
			return exitError{couldNotInspect, err}
		case len(report.Obstacles) > 0:
			return errors.New("not everything would move")
		}
		return nil
	}
	return command
}

func runInspection(command *cobra.Command, source string, login remote.Flags, options inspect.Options) (inspect.Report, error) {
	ctx, stop := untilSignalled(command)
	defer stop()
	if options.Target.Mode == storage.Cluster {
		options.Target.Databases = 1
	}
	read := lateProgress{out: command.ErrOrStderr(), job: "inspecting", unit: inBytes}
	defer read.finish()
	options.Progress = read.reach
	if namesFile(source) {
		return inspect.File(ctx, source, options)
	}
	server, err := login.Server(source)
	if err != nil {
		return inspect.Report{}, err
	}
	read.unit = inKeys
	return inspect.Server(ctx, server, options)
}

// namesFile is also true of a missing file, unless its name could well be a host's.
func namesFile(source string) bool {
	if info, err := os.Stat(source); err == nil {
		return info.Mode().Type() != os.ModeSocket
	}
	return !strings.Contains(source, "://") &&
		(strings.Contains(source, "/") || slices.Contains([]string{".rdb", ".zst", ".aof", ".manifest"}, filepath.Ext(source)))
}

// printReport leaves out the totals of an inspection that is not complete.
func printReport(out io.Writer, report inspect.Report, complete bool) error {
	var text []byte
	for _, group := range report.Obstacles {
		text = fmt.Appendf(text, "would not move: %s\n  %s: %s", group.Cause, counted(group.Count, string(group.Subject)), strings.Join(group.Examples, ", "))
		if group.Count > int64(len(group.Examples)) {
			text = append(text, ", ..."...)
		}
		text = fmt.Appendf(text, "\n  %s\n", group.Remedy)
	}
	for _, note := range report.Notes {
		text = fmt.Appendf(text, "note: %s\n", note)
	}
	if complete {
		text = fmt.Appendf(text, "would move: %s and %s\n", counted(report.Keys, "key"), counted(int64(report.Libraries), "library"))
	}
	_, err := out.Write(text)
	return err
}

var irregularPlurals = map[string]string{"library": "libraries", "index": "indexes"}

func counted(n int64, noun string) string {
	if n != 1 {
		noun = cmp.Or(irregularPlurals[noun], noun+"s")
	}
	return fmt.Sprint(n, " ", noun)
}
