package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"

	"cairn/conf"
)

func openLog(config *conf.Config, level slog.Leveler, stdout io.Writer, dial syslogDialer) (*slog.Logger, error) {
	out := stdout
	if config.LogFile != "" {
		out = logFile(config.Path(config.LogFile))
		if _, err := out.Write(nil); err != nil {
			return nil, fmt.Errorf("logfile: %w", err)
		}
	}
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(out, options)
	if config.LogFormat == "json" {
		handler = slog.NewJSONHandler(out, options)
	}
	if !config.Syslog.Enabled {
		return slog.New(handler), nil
	}
	system := &syslogOutput{settings: config.Syslog, dial: dial}
	if err := system.connect(); err != nil {
		slog.New(handler).Warn("syslog cannot be reached, and gets no messages until it can", "error", err)
	}
	return slog.New(slog.NewMultiHandler(handler, system.handler(level))), nil
}

// logFile is a path that is opened for each message, so that rotating it takes no signal.
type logFile string

func (path logFile) Write(message []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(message)
	return n, cmp.Or(err, file.Close())
}

// warningLog is the log of a subcommand, which reports its own progress.
func warningLog(stderr io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}
