package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"log/syslog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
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
					_, err := fmt.Fprintln(command.OutOrStdout(), versionLine(args))
					return err
				}
			}
			if len(args) > 0 && isStrayWord(args[0]) {
				return fmt.Errorf("%.64q is neither a subcommand nor a file; %s", args[0], suggestSubcommand(command, args[0]))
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

// isRedisServer reports whether a word is the name of Redis's or Valkey's program, with which a container's command may begin.
func isRedisServer(word string) bool {
	name := filepath.Base(word)
	return name == "redis-server" || name == "valkey-server"
}

// isStrayWord reports whether the first argument looks more like a subcommand than like a path, and is neither.
func isStrayWord(word string) bool {
	_, err := os.Stat(word)
	return errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(word, "-") && !strings.ContainsAny(word, "./") && !isRedisServer(word)
}

// versionLine has the form that deployment scripts parse, if they have asked Redis's program.
func versionLine(args []string) string {
	if isRedisServer(args[0]) {
		return fmt.Sprintf("Redis server v=%s cairn=%s", version.Redis, version.Cairn)
	}
	return "cairn " + version.Cairn
}

// readSettings makes every check that needs neither the data nor a port.
func readSettings(args []string) *conf.Report {
	asRedis := len(args) > 0 && isRedisServer(args[0])
	if asRedis {
		args = args[1:]
	}
	report := conf.Read(args, os.Environ())
	if asRedis && !report.Gives("bind") { // Charts and images count on Redis's default. Protected mode still applies.
		report.Config.Bind = []string{"*", "-::*"}
	}
	server.Check(report)
	return report
}

func serve(args []string, stdout io.Writer, parent *parentProcess) error {
	report := readSettings(args)
	config := report.Config
	switch err := report.Err(); {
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
	log, err := openLog(config, &level, stdout, syslog.New)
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
	for _, warning := range report.Warnings {
		log.Warn(warning)
	}
	err = runUntilStopped(server.Options{Config: config, Log: log, OnConfigure: tune}, parent)
	if denied, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(denied, fs.ErrPermission) && strings.HasPrefix(denied.Path, config.Dir) {
		err = fmt.Errorf("%w; the server runs as user %d, who must own its files: chown -R %d %s", err, os.Geteuid(), os.Geteuid(), config.Dir)
	}
	if err != nil && (config.LogFile != "" || config.Syslog.Enabled) {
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
