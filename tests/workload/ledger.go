package workload

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cairn/tests/harness"
)

// Ledger adds numbers to a set, and remembers those that were acknowledged.
type Ledger struct {
	last  atomic.Int64
	mu    sync.Mutex
	acked []string
}

const ledgerDB = "9"

// Write pipelines additions until the connection fails, one is refused or stop is set.
func (l *Ledger) Write(address string, stop *atomic.Bool) {
	conn, err := harness.Dial(address)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	for _, err = conn.Do("SELECT", ledgerDB); err == nil && !stop.Load(); time.Sleep(time.Millisecond) {
		var numbers []string
		var commands []byte
		for range 4 {
			numbers = append(numbers, strconv.FormatInt(l.last.Add(1), 10))
			commands = harness.AppendCommand(commands, "SADD", "ledger", numbers[len(numbers)-1])
		}
		_, err = conn.Write(commands)
		for _, number := range numbers {
			if reply, err := conn.Receive(); err != nil || reply.IsError() {
				return
			}
			l.mu.Lock()
			l.acked = append(l.acked, number)
			l.mu.Unlock()
		}
	}
}

// Count is how many additions have been acknowledged.
func (l *Ledger) Count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked)
}

// AwaitMore waits until the load has made progress.
func (l *Ledger) AwaitMore(t *testing.T, more int) {
	t.Helper()
	goal := l.Count() + more
	harness.Eventually(t, "more writes are acknowledged", func() bool { return l.Count() >= goal })
}

// Verify requires that the server at address holds every acknowledged number.
func (l *Ledger) Verify(t *testing.T, address string) {
	t.Helper()
	l.mu.Lock()
	acked := slices.Clone(l.acked)
	l.mu.Unlock()
	c := harness.Connect(t, address)
	defer func() { _ = c.Conn.Close() }()
	c.Must("SELECT", ledgerDB)
	held := map[string]bool{}
	for _, number := range c.Must("SMEMBERS", "ledger").Texts() {
		held[number] = true
	}
	if lost := slices.DeleteFunc(acked, func(number string) bool { return held[number] }); len(lost) > 0 {
		t.Fatalf("%d acknowledged writes are lost, such as %s", len(lost), lost[0])
	}
}

// KeepBusy runs each of loads again and again, until the function that it returns is called.
func KeepBusy(t *testing.T, loads ...func(stop *atomic.Bool)) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for _, load := range loads {
		running.Go(func() {
			for ; !stopped.Load(); time.Sleep(10 * time.Millisecond) {
				load(&stopped)
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
