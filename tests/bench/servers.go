package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cairn/tests/harness"
)

// contender is a server and the settings that it is measured with.
type contender struct {
	name, program string
	args          []string
}

func contenders(cairn string, cairnArgs []string) []contender {
	return []contender{
		{"cairn", cairn, cairnArgs},
		{"kvrocks", "kvrocks", []string{"--workers", "2"}},
		{"redis", "redis-server", []string{"--save", "", "--appendonly", "yes", "--appendfsync", "always"}},
	}
}

// measure runs a scenario on a new server, and returns the outcome of each named step.
func (c contender) measure(s scenario, defaults step, parent string) (outcomes []outcome, err error) {
	dir := filepath.Join(parent, c.name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	server, err := harness.Launch(c.program, dir, c.args...)
	if err != nil {
		return nil, err
	}
	defer server.Kill()
	for _, step := range s.steps {
		before := cpuTime(server.PID())
		o, err := step.run(server.Address, defaults)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		if o.cpu = cpuTime(server.PID()) - before; step.name != "" {
			outcomes = append(outcomes, o)
		}
	}
	return outcomes, nil
}

// cpuTime is a process's user and system time, or 0 on a system without /proc.
func cpuTime(pid int) time.Duration {
	const userField, tick = 11, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, afterName, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(afterName)
	if len(fields) <= userField+1 {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[userField+1])
	return time.Duration(user+system) * tick
}
