// Package apps runs other people's software, unchanged, against the real binary.
// A test is skipped if its program is missing or of another version.
// docs/compatibility.md says how to get them.
package apps

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cairn/tests/harness"
)

const programTimeout = 90 * time.Second

var (
	otherServer = flag.String("server", "", "a program such as redis-server to run in place of cairn")

	failure   = regexp.MustCompile(`errorstat_(\w+):[^\r]*|cmdstat_([^:]+):.*(?:rejected|failed)_calls=[1-9]\d*`)
	complaint = regexp.MustCompile(`.*(WARN|ERROR|panic).*`)
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

type server struct {
	*harness.Client
	address string
}

// startServer starts cairn. Programs swallow errors, so at the end the test fails
// if cairn has logged a complaint or sent an error, apart from the error codes and
// failing commands that this program also meets on Redis. Many meet ERR there, for
// they try CLIENT MAINT_NOTIFICATIONS.
func startServer(t *testing.T, expectedErrors ...string) server {
	t.Helper()
	program := *otherServer
	if program == "" {
		program = harness.Cairn(t)
	}
	process, err := harness.Launch(program, harness.TempDir(t), "--maxmemory", "256mb")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	client := harness.Connect(t, process.Address)
	t.Cleanup(func() {
		info := client.Must("INFO", "errorstats", "commandstats").Text
		for _, stat := range failure.FindAllStringSubmatch(info, -1) {
			report := t.Errorf
			if slices.Contains(expectedErrors, stat[1]+stat[2]) {
				report = t.Logf
			}
			report("%s", stat[0])
		}
		if log, err := os.ReadFile(process.LogPath); err != nil || *otherServer == "" && complaint.Match(log) {
			t.Errorf("the server's log (%v):\n%s", err, log)
		}
	})
	return server{client, process.Address}
}

// command prepares a program that knows of no server but the one at address.
// When the test ends, it is killed with its children.
func command(t *testing.T, address, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "LANG=C.UTF-8",
		"PYTHONDONTWRITEBYTECODE=1", "REDIS_URL=redis://" + address,
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// run returns the output of a program that has to succeed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// background starts a program, and shows its output if the test fails.
func background(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // It has been killed.
		if t.Failed() {
			t.Logf("%s:\n%s", cmd, &output)
		}
	})
}

func expectLines(t *testing.T, output string, patterns ...string) {
	t.Helper()
	missing := slices.DeleteFunc(patterns, func(pattern string) bool {
		return regexp.MustCompile(`(?m)^` + pattern).MatchString(output)
	})
	if len(missing) > 0 {
		t.Errorf("no lines begin with %q in:\n%s", missing, output)
	}
}
