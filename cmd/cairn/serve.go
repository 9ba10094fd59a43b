package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"cairn/conf"
	"cairn/server"
	"cairn/server/version"
)

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cairn [file] [--name value ...]",
		Short: "A Redis-compatible server that keeps its data on disk",
		Long: `cairn is a Redis-compatible server that keeps its data on disk.

Settings have Redis's names. They come from a file (redis.conf syntax, or YAML
or TOML by extension), then from CAIRN_* variables, then from flags.`,
		Example: `  cairn --port 7000 --dir /var/lib/cairn --maxmemory 2gb
  cairn redis.conf --bind 127.0.0.1 ::1
  CAIRN_LOGLEVEL=warning cairn cairn.yaml`,
		Version: version.Cairn,
		// A flag may have several values, as with redis-server, which cobra cannot parse.
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		Args:                  cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			for _, arg := range args {
				switch arg {
				case "-h", "--help":
					return command.Help()
				case "-v", "--version":
					_, err := fmt.Fprintln(command.OutOrStdout(), "cairn", command.Version)
					return err
				}
			}
			parent := waitingParent()
			err := serve(args, command.OutOrStdout(), parent)
			if err != nil {
				parent.tell(err.Error())
			}
			return err
		},
	}
}

func serve(args []string, stdout io.Writer, parent *parentProcess) error {
	config, warnings, err := conf.Load(args, os.Environ())
	switch {
	case err != nil:
		return err
	case config.NotifySocket() != "" && parent == nil: // As in Redis, a supervised server stays in the foreground.
	case config.Daemonize && parent == nil:
		return daemonize(args)
	case !config.Daemonize && parent != nil:
		return fmt.Errorf("daemonize needs a file that can be read twice, which %s is not", config.File)
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil { // The log file may lie in it.
		return err
	}
	var level slog.LevelVar
	log, err := openLog(config, &level, stdout)
	if err != nil {
		return err
	}
	tune := func(current *conf.Config) {
		level.Set(current.LogLevel)
		limitMemory(current.MaxMemory, config.MaxMemory)
	}
	tune(config) // Recovery must keep to the budget too.
	log.Info("starting", "version", version.Cairn, "pid", os.Getpid(), "dir", config.Dir,
		"maxmemory", config.MaxMemory, "appendfsync", config.Get("appendfsync")[0].Value)
	for _, warning := range warnings {
		log.Warn(warning)
	}
	err = runUntilStopped(server.Options{Config: config, Log: log, OnConfigure: tune}, parent)
	if err != nil && config.LogFile != "" {
		log.Error("exiting", "error", err)
	}
	return err
}

func runUntilStopped(options server.Options, parent *parentProcess) error {
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE) // Losing its terminal or its log's reader must not end a server.
	signalled, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stopListening()
	options.Starting = signalled
	s, err := server.Start(options)
	if err != nil {
		return err
	}
	defer context.AfterFunc(signalled, s.Shutdown)()
	// Only now, so that a process that is refused leaves the running one's file alone.
	if config := options.Config; config.PIDFile != "" {
		defer writePIDFile(config.Path(config.PIDFile), options.Log)()
	}
	parent.tell(readyMessage)
	notifySupervisor(options.Config, options.Log)
	return s.Wait()
}

func writePIDFile(path string, log *slog.Logger) (remove func()) {
	if err := os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644); err != nil {
		log.Warn("writing the pid file failed", "error", err)
		return func() {}
	}
	return func() {
		if err := os.Remove(path); err != nil {
			log.Warn("removing the pid file failed", "error", err)
		}
	}
}
