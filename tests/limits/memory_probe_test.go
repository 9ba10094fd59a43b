package limits

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"cairn/tests/harness"
)

const megabyte = 1 << 20

// startMeasured runs the real binary under a budget, for a test that looks at what the process takes.
func startMeasured(t *testing.T, dir string, budgetBytes int) *harness.Process {
	t.Helper()
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip(err)
	}
	harness.SkipUnderRace(t, "it measures the process")
	return harness.StartBinary(t, dir, "--maxmemory", strconv.Itoa(budgetBytes), "--repl-backlog-size", "1mb", "--appendfsync", "everysec", "--save", "")
}

// residentBytes leaves out mapped files. It is 0 for a process that has ended.
func residentBytes(p *harness.Process) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kilobytes int
	_, _ = fmt.Sscan(rest, &kilobytes)
	return kilobytes << 10
}

// peakDuring returns the most memory that a process was seen to take while work ran.
func peakDuring(p *harness.Process, work func()) (peak int) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for ticks := time.Tick(2 * time.Millisecond); ; {
		peak = max(peak, residentBytes(p))
		select {
		case <-done:
			return peak
		case <-ticks:
		}
	}
}

// requireWithinBudget has a crowd send commands, which must all succeed.
func requireWithinBudget(t *testing.T, p *harness.Process, budgetBytes, clients int, commands ...[]string) {
	t.Helper()
	var err error
	peak := peakDuring(p, func() { err = crowd(p.Address, clients, commands...) })
	if t.Logf("%d MB", peak/megabyte); err != nil || peak > budgetBytes {
		t.Errorf("%d clients took the server to %d MB, under a budget of %d MB (error: %.200v)", clients, peak/megabyte, budgetBytes/megabyte, err)
	}
}

// crowd has many clients send commands at once, with their own number in place of
// each "$". It keeps nothing of the replies but the errors.
func crowd(address string, clients int, commands ...[]string) error {
	failures := make([]error, clients)
	var all sync.WaitGroup
	for i := range clients {
		var request []byte
		for _, args := range commands {
			own := make([]string, len(args))
			for j, arg := range args {
				own[j] = strings.ReplaceAll(arg, "$", strconv.Itoa(i))
			}
			request = harness.AppendCommand(request, own...)
		}
		all.Go(func() { failures[i] = sendAndDiscard(address, request, len(commands)) })
	}
	all.Wait()
	return errors.Join(failures...)
}

func sendAndDiscard(address string, request []byte, replies int) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(5 * time.Minute)); err != nil {
		return err
	}
	_, err = conn.Write(request)
	for in := bufio.NewReaderSize(conn, 64<<10); replies > 0 && err == nil; replies-- {
		var line string
		if line, err = in.ReadString('\n'); err != nil {
			break
		}
		switch n, _ := strconv.Atoi(strings.TrimSpace(line[1:])); {
		case line[0] == '-':
			err = errors.New(line)
		case line[0] == '*':
			replies += max(n, 0)
		case line[0] == '$' && n >= 0:
			_, err = in.Discard(n + len("\r\n"))
		}
	}
	return err
}
