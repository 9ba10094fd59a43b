package main

import (
	"log/slog"
	"log/syslog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"cairn/conf"
)

func TestSyslogGetsEachMessageOnceItsDaemonIsThere(t *testing.T) {
	dir, err := os.MkdirTemp("", "syslog") // A socket's path must be short.
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	socket := filepath.Join(dir, "log")
	config, _, err := conf.Load(strings.Fields("--syslog-enabled yes --syslog-ident store --syslog-facility local3 --log-format json"), nil)
	if err != nil {
		t.Fatal(err)
	}
	var stdout strings.Builder
	log, err := openLog(config, conf.LevelVerbose, &stdout, func(facility syslog.Priority, ident string) (*syslog.Writer, error) {
		return syslog.Dial("unixgram", socket, facility, ident)
	})
	if err != nil {
		t.Fatal(err)
	}
	log.Info("before the daemon")
	daemon, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = daemon.Close() }()
	log.Debug("below the level")
	for level, priority := range map[slog.Level]string{conf.LevelVerbose: "158", slog.LevelInfo: "157", slog.LevelWarn: "156", slog.LevelError: "155"} {
		log.Log(t.Context(), level, "said", "key", "a\n<0>%s")
		message := make([]byte, 1024)
		_ = daemon.SetReadDeadline(time.Now().Add(time.Minute)) // It only keeps a failure from hanging.
		n, _, err := daemon.ReadFrom(message)
		if want := `^<` + priority + `>[^\n]* store\[\d+\]: msg=said key="a\\n<0>%s"\n$`; err != nil || !regexp.MustCompile(want).Match(message[:n]) {
			t.Errorf("at %v the daemon got %q, %v", level, message[:n], err)
		}
	}
	for _, want := range []string{`"msg":"syslog cannot be reached`, `"msg":"before the daemon"`, `"msg":"said"`} {
		if !strings.Contains(stdout.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &stdout)
		}
	}
}
