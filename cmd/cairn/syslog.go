package main

import (
	"bytes"
	"log/slog"
	"log/syslog"

	"cairn/conf"
)

var syslogFacilities = map[string]syslog.Priority{
	"user": syslog.LOG_USER, "local0": syslog.LOG_LOCAL0, "local1": syslog.LOG_LOCAL1, "local2": syslog.LOG_LOCAL2, "local3": syslog.LOG_LOCAL3,
	"local4": syslog.LOG_LOCAL4, "local5": syslog.LOG_LOCAL5, "local6": syslog.LOG_LOCAL6, "local7": syslog.LOG_LOCAL7,
}

// syslogDialer connects to a syslog daemon, as syslog.New does to the machine's.
type syslogDialer func(facility syslog.Priority, ident string) (*syslog.Writer, error)

// syslogOutput takes the lines of its own handler, which writes one at a time.
type syslogOutput struct {
	settings conf.Syslog
	dial     syslogDialer
	daemon   *syslog.Writer // nil until a daemon has been found, since one may start after the server.
}

// handler leaves the time to the daemon, so that each line begins with its level.
func (s *syslogOutput) handler(level slog.Leveler) slog.Handler {
	return slog.NewTextHandler(s, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime {
			return slog.Attr{}
		}
		return a
	}})
}

func (s *syslogOutput) connect() (err error) {
	if s.daemon == nil {
		s.daemon, err = s.dial(syslogFacilities[s.settings.Facility], s.settings.Ident)
	}
	return err
}

// Write gives each level the severity that Redis does. Errors, which Redis lacks, get their own.
func (s *syslogOutput) Write(line []byte) (int, error) {
	if err := s.connect(); err != nil {
		return 0, err
	}
	name, message, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(slog.LevelKey+"=")), []byte(" "))
	var level slog.Level
	if err := level.UnmarshalText(name); err != nil {
		return 0, err
	}
	send := s.daemon.Debug
	switch {
	case level >= slog.LevelError:
		send = s.daemon.Err
	case level >= slog.LevelWarn:
		send = s.daemon.Warning
	case level >= slog.LevelInfo:
		send = s.daemon.Notice
	case level >= conf.LevelVerbose:
		send = s.daemon.Info
	}
	return len(line), send(string(message))
}
