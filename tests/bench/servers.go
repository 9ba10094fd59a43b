package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"cairn/tests/harness"
)

// contender is a server and the settings that it is measured with.
type contender struct {
	name      string // As -servers has it.
	program   string
	baseline  string // The binary of another build of cairn.
	args      []string
	clustered bool // It is a cluster of one node.
}

var (
	cairn   = contender{name: "cairn", program: "cairn"}
	kvrocks = contender{name: "kvrocks", program: "kvrocks"}.with("--workers 2")
	redis   = contender{name: "redis", program: "redis", args: []string{"--save", ""}}.with("--appendonly yes --appendfsync always")
	// syncingKvrocks has more workers, because each waits for its own sync.
	syncingKvrocks = contender{name: "kvrocks-sync", program: "kvrocks"}.with("--workers 8 --rocksdb.write_options.sync yes")
	everyone       = []contender{cairn, kvrocks, redis}
	confined       = confinedTo(256)
)

// confinedTo gives cairn a budget, and Kvrocks half of it as its cache. Its write buffers come on top.
func confinedTo(megabytes int) []contender {
	return []contender{cairn.with(fmt.Sprintf("--maxmemory %dmb", megabytes)), kvrocks.with(fmt.Sprint("--rocksdb.block_cache_size ", megabytes/2))}
}

func (c contender) with(args string) contender {
	c.args = slices.Concat(c.args, strings.Fields(args))
	return c
}

// node is a contender that is running.
type node struct {
	contender
	*harness.Process
	bench      *bench
	handle     *os.Process // For signals.
	tlsAddress string      // Where the load goes under -tls.
	replica    *node
	dir        string
	budget     float64       // cairn's maxmemory, in MB.
	crews      atomic.Uint64 // How many have run.
	sent       atomic.Int64  // The bytes of their requests.
	// readsRequests tells that Linux counts requests among the bytes that the server reads.
	readsRequests bool
}

func (n *node) start() error {
	program, args := n.program, n.args
	switch program {
	case "cairn":
		program, args = cmp.Or(n.baseline, n.bench.cairn), slices.Concat(args, n.bench.cairnArgs)
	case "redis":
		program = "redis-server"
	}
	if n.clustered {
		bus, err := harness.FreePort()
		if err != nil {
			return err
		}
		args = append(args, "--cluster-enabled", "yes", "--cluster-port", bus)
	}
	if certificate := n.bench.certificate; certificate != nil {
		port, err := harness.FreePort()
		if err != nil {
			return err
		}
		n.tlsAddress, args = "127.0.0.1:"+port, slices.Concat(args, certificate.serverArgs, []string{"--tls-port", port})
	}
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return err
	}
	process, err := harness.Launch(program, n.dir, args...)
	if err != nil {
		return err
	}
	if n.Process = process; n.program == "cairn" {
		n.budget = number(n.info("memory")["maxmemory"]) / megabyte
	}
	n.handle, err = os.FindProcess(n.PID())
	return err
}

func (n *node) suspend() { n.signal(syscall.SIGSTOP) }

func (n *node) resume() { n.signal(syscall.SIGCONT) }

// signal also reaches the server's children, such as Redis's that rewrites its log.
// The server is stopped first, so that it neither starts nor reaps one meanwhile.
func (n *node) signal(signal syscall.Signal) {
	if n.handle.Signal(syscall.SIGSTOP) != nil {
		return // It has ended, which its next step reports.
	}
	for _, child := range children(n.PID()) {
		_ = syscall.Kill(child, signal) // It may have ended.
	}
	_ = n.handle.Signal(signal)
}

func (n *node) restart() error {
	n.Kill()
	return n.start()
}

func (n *node) end(gently bool) {
	if n.replica != nil {
		n.replica.Kill()
		_ = os.RemoveAll(n.replica.dir) // It lies in the run's temporary directory.
	}
	if gently {
		n.resume()
		_ = n.Stop() // Otherwise the next start recovers.
	}
	n.signal(syscall.SIGKILL)
	n.Kill()
}

// cpuTime includes the replica's.
func (n *node) cpuTime() time.Duration {
	if n.handle == nil {
		return 0 // The server runs within a test.
	}
	if n.replica != nil {
		return cpuTime(n.PID()) + n.replica.cpuTime()
	}
	return cpuTime(n.PID())
}

// do runs one command. An error reply is an error.
func (n *node) do(args ...string) (harness.Reply, error) {
	conn, err := harness.Dial(n.Address)
	if err != nil {
		return harness.Reply{}, err
	}
	reply, err := conn.Do(args...)
	if reply.IsError() {
		err = refusal(reply.Text)
	}
	return reply, cmp.Or(err, conn.Close())
}

// info returns a section of INFO, which is empty if the server does not answer.
func (n *node) info(section string) map[string]string {
	reply, _ := n.do("INFO", section)
	fields := map[string]string{}
	for line := range strings.SplitSeq(reply.Text, "\r\n") {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = value
	}
	return fields
}

// settle waits, within -settle, for some seconds in a row in which the server is idle.
func (n *node) settle(seconds int) {
	for start, quiet := time.Now(), 0; quiet < seconds && time.Since(start) < n.bench.settleLimit; {
		if quiet++; !n.idles(time.Second) {
			quiet = 0
		}
	}
}

// idles waits, and reports whether the server used under a tenth of a core and wrote under a megabyte meanwhile.
func (n *node) idles(wait time.Duration) bool {
	cpu, written := n.cpuTime(), n.traffic().written
	time.Sleep(wait)
	return n.cpuTime()-cpu < wait/10 && n.traffic().written-written < megabyte
}

// number is 0 for a field that is missing.
func number(field string) float64 {
	value, _ := strconv.ParseFloat(field, 64)
	return value
}

// await reports whether something happened within the limit.
func await(limit time.Duration, happened func() bool) bool {
	for start := time.Now(); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > limit {
			return false
		}
	}
	return true
}
