package compare

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
)

var (
	measure   = flag.Bool("measure", false, "measure the speed and memory of cairn compare")
	smallKeys = flag.Int("small-keys", 1_000_000, "how many keys the speed is measured on")
)

const maxResidentMB = 128

// cost is what one run of the program took.
type cost struct {
	wall, cpu  time.Duration
	residentMB int
}

func (c cost) String() string {
	return fmt.Sprintf("%.1f s, %.1f s of CPU, %d MB resident", c.wall.Seconds(), c.cpu.Seconds(), c.residentMB)
}

// costOf runs a comparison, and requires its exit code and that it stays within maxResidentMB.
func costOf(t *testing.T, code int, a, b *store) (c cost) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	command := exec.Command(harness.Cairn(t), "compare", a.address, b.address)
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	began := time.Now()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	// The peak that Wait reports would include that of this process, from before the exec.
	for isRunning := true; isRunning; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		var peak string
		if _, peak, isRunning = strings.Cut(string(status), "VmHWM:"); isRunning {
			c.residentMB = harness.OrFail(strconv.Atoi(strings.Fields(peak)[0]))(t) >> 10
		}
	}
	err := command.Wait()
	c.wall, c.cpu = time.Since(began), command.ProcessState.UserTime()+command.ProcessState.SystemTime()
	if command.ProcessState.ExitCode() != code || c.residentMB > maxResidentMB {
		t.Errorf("%v, %v; want exit code %d and at most %d MB:\n%.2000s", err, c, code, maxResidentMB, &output)
	}
	return c
}

func TestALargeKeyIsNeverHeldWhole(t *testing.T) {
	t.Parallel()
	harness.SkipUnderRace(t, "it measures memory")
	a, b := startRedis(t, "redis-server"), startRedis(t, "redis-server")
	a.do("SETRANGE", "k", strconv.Itoa(maxResidentMB<<20), "x")
	b.do("SETRANGE", "k", strconv.Itoa(maxResidentMB<<20), "x")
	costOf(t, 0, a, b)
}

// TestMeasure compares a Redis with a cairn that has the same data.
func TestMeasure(t *testing.T) {
	if !*measure {
		t.Skip("it needs -measure")
	}
	const elements = 200_000
	pad, megabyte := strings.Repeat("x", 1000), strings.Repeat("x", 1<<20)
	smallString := func(n string) []string { return []string{"SET", "key:" + n, n + pad[:24]} }
	for _, data := range []struct {
		name    string
		count   int
		command func(n string) []string
		// isOnlyInRedis makes every key a difference.
		isOnlyInRedis bool
	}{
		{"small strings", *smallKeys, smallString, false},
		{"small hashes", *smallKeys, func(n string) []string { return []string{"HSET", "key:" + n, "a", n, "b", n, "c", n} }, false},
		{"missing keys", *smallKeys, smallString, true},
		{"one string", 512, func(string) []string { return []string{"APPEND", "k", megabyte} }, false},
		{"one list", elements, func(n string) []string { return []string{"RPUSH", "k", n + pad} }, false},
		{"one set", elements, func(n string) []string { return []string{"SADD", "k", n + pad} }, false},
		{"one sorted set", elements, func(n string) []string { return []string{"ZADD", "k", n, n + pad} }, false},
		{"one hash", elements, func(n string) []string { return []string{"HSET", "k", n, pad} }, false},
		{"one stream", elements, func(n string) []string { return []string{"XADD", "k", n + "-1", "f", pad} }, false},
		{"one large field", 1, func(string) []string { return []string{"HSET", "k", "f", strings.Repeat(megabyte, 256)} }, false},
		{"one set of large members", 200, func(n string) []string { return []string{"SADD", "k", n + megabyte} }, false},
		{"sets of large members", 200, func(n string) []string { return []string{"SADD", "k" + n[len(n)-1:], n + megabyte} }, false},
	} {
		t.Run(data.name, func(t *testing.T) {
			a := startRedis(t, "redis-server")
			b := lone(t, harness.StartBinary(t, harness.TempDir(t), "--maxmemory", "1gb").Address)
			code := 1
			if fill(t, a, data.count, data.command); !data.isOnlyInRedis {
				fill(t, b, data.count, data.command)
				code = 0
			}
			serversBefore := cpuSeconds(a) + cpuSeconds(b)
			c := costOf(t, code, a, b)
			t.Logf("%d at %.0f a second: %v; the servers took %.1f s of CPU",
				data.count, float64(data.count)/c.wall.Seconds(), c, cpuSeconds(a)+cpuSeconds(b)-serversBefore)
		})
	}
	t.Run("one Bloom filter", func(t *testing.T) {
		var pair [2]*store
		for i := range pair {
			pair[i] = lone(t, harness.StartBinary(t, harness.TempDir(t)).Address)
			pair[i].run("BF.RESERVE k 0.01 400000000; BF.MADD k" + numbered(" item#", 1000))
		}
		t.Logf("%d MB: %v", pair[0].primaries[0].Must("BF.INFO", "k", "SIZE").Items[0].Int()>>20, costOf(t, 0, pair[0], pair[1]))
	})
}

func fill(t *testing.T, s *store, count int, command func(n string) []string) {
	var batch [][]string
	for n := range count {
		if batch = append(batch, command(strconv.Itoa(n))); len(batch) < max(1, count/1000) && n < count-1 {
			continue
		}
		for _, reply := range harness.DoAll(s.primaries[0], batch) {
			if reply.IsError() {
				t.Fatal(reply.Text)
			}
		}
		batch = batch[:0]
	}
}

func cpuSeconds(s *store) (total float64) {
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		total += harness.OrFail(strconv.ParseFloat(s.primaries[0].Info(field), 64))(s.t)
	}
	return total
}
