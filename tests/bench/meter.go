package main

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"
)

// traffic is the bytes that a server has moved to and from its files, logs included.
type traffic struct {
	// written is the pages that it has dirtied. A page that is synced and then filled
	// further counts twice, as it does for the disk. Linux's other count, wchar,
	// includes the replies of some servers.
	written  float64
	read     float64 // From the page cache or the disk.
	fromDisk float64 // With what the kernel has read ahead.
}

func (t traffic) since(start traffic) traffic {
	return traffic{t.written - start.written, t.read - start.read, t.fromDisk - start.fromDisk}
}

func (n *node) traffic() traffic {
	counters := readCounters(fmt.Sprintf("/proc/%d/io", n.PID()))
	t := traffic{counters["write_bytes"], counters["rchar"], counters["read_bytes"]}
	if n.readsRequests {
		t.read -= float64(n.sent.Load())
	}
	return t
}

// calibrate finds out whether requests count as bytes read. They do if the server takes
// them from its sockets with read(2), and do not if it uses recv(2).
func (n *node) calibrate() error {
	const probeBytes = 256 << 10
	conn, err := n.dialForLoad()
	if err != nil {
		return err
	}
	before := n.traffic()
	_, err = conn.Do("ECHO", strings.Repeat("x", probeBytes))
	n.readsRequests = n.traffic().since(before).read >= probeBytes
	return cmp.Or(err, conn.Close())
}

// startMeters returns what adds each server's costs from now on to its outcome, if the step is metered.
func startMeters(entrants []*entrant, s step) (stop func([]outcome)) {
	meters := map[int]func(*outcome){}
	for i, e := range entrants {
		if s.metered && !e.out {
			meters[i] = e.startMeter(s.pays)
		}
	}
	return func(outcomes []outcome) {
		var stopping sync.WaitGroup // Nothing is timed now, so the servers may settle together.
		for i, stop := range meters {
			if !outcomes[i].failed() {
				stopping.Go(func() { stop(&outcomes[i]) })
			}
		}
		stopping.Wait()
	}
}

func (e *entrant) startMeter(pays bool) (stop func(*outcome)) {
	cpu, start := e.cpuTime(), e.traffic()
	return func(o *outcome) {
		if pays {
			if !e.finishWork() {
				o.addRemark("not settled")
			}
			o.rss = max(o.rss, takePeakRSS(e.PID()))
		}
		o.cpu, o.traffic = e.cpuTime()-cpu, e.traffic().since(start)
	}
}

// quietSpell is the longest that cairn takes to notice that writes have ended, and to begin the merges that it has put off.
const quietSpell = 10 * time.Second

// finishWork lets the server run until it is idle, and reports whether that happened within -settle.
func (e *entrant) finishWork() bool {
	e.resume()
	defer e.yield()
	limit := e.bench.settleLimit
	spell := min(quietSpell, limit)
	time.Sleep(spell)
	return await(limit-spell, func() bool { return e.idles(time.Second) })
}
