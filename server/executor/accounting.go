package executor

import (
	"time"

	"cairn/server/command"
	"cairn/server/monitor"
	"cairn/server/stats"
)

// stepLog holds back what is known of the commands within an EXEC or a script,
// until their transaction can no longer be restarted.
type stepLog struct {
	begun    bool
	restarts int // Of the transaction, when the steps ran.
	runs     []stats.Run
	slow     []stats.SlowEntry
	lines    monitor.Lines

	// The time of inner commands, which counts for the outer one too.
	scriptTime, execTime time.Duration
}

// maxHeldSteps bounds a stepLog. A restart after more steps counts those twice.
const maxHeldSteps = 1024

// ran follows every command that was run, also within another. Its duration is measured from the end of the one before.
func (c *Call) ran(spec *command.Spec, args [][]byte, err error) {
	e, s := c.Executor, c.Session
	now := e.Life.Uptime()
	run := stats.Run{Spec: spec, Elapsed: now - c.clock, Failed: err != nil}
	c.clock = now
	if c.Within != command.TopLevel {
		c.holdStep(run, args)
		return
	}
	if c.steps.begun {
		run.Elapsed += c.steps.scriptTime + c.steps.execTime
		c.steps.begun, c.steps.scriptTime, c.steps.execTime = false, 0, 0
		c.dropRestartedSteps()
		c.settleSteps()
	}
	if s.Waiter.Load() != nil {
		s.BlockedSilently = s.IsSilenced()
	} else {
		config := c.Config()
		s.Commands++
		e.Stats.Count(&c.tally, run, config)
		if stats.IsSlow(config, run.Elapsed) {
			c.noteSlow(run, args)
		}
	}
	if e.Monitors.Any() || c.steps.lines.Any() {
		c.steps.lines.Add(s, spec, args, c.Within)
		e.Monitors.Feed(&c.steps.lines, s, c.Position())
	}
}

func (c *Call) holdStep(run stats.Run, args [][]byte) {
	s := &c.steps
	c.dropRestartedSteps()
	s.begun = true
	if c.Within == command.WithinScript { // Its time includes the Lua before it, so only the script can be slow.
		s.scriptTime += run.Elapsed
	} else {
		run.Elapsed += s.scriptTime
		s.scriptTime, s.execTime = 0, s.execTime+run.Elapsed
		if stats.IsSlow(c.Config(), run.Elapsed) {
			c.noteSlow(run, args)
		}
	}
	s.runs = append(s.runs, run)
	if len(s.runs) == maxHeldSteps {
		c.settleSteps()
	}
	if c.Executor.Monitors.Any() {
		s.lines.Add(c.Session, run.Spec, args, c.Within)
	}
}

func (c *Call) noteSlow(run stats.Run, args [][]byte) {
	counters, config, event := c.Executor.Stats, c.Config(), "command"
	if run.Spec.Has(command.Fast) {
		event = "fast-command"
	}
	counters.Latency.Note(event, run.Elapsed, config)
	entry, belongs := stats.NewSlowEntry(run, args, config)
	if !belongs {
		return
	}
	entry.ClientName = c.Session.Name
	entry.Address, _ = c.Session.Conn.Addresses()
	if c.Within == command.TopLevel {
		counters.SlowLog.Add(entry, config)
	} else {
		c.steps.slow = append(c.steps.slow, entry)
	}
}

func (c *Call) dropRestartedSteps() {
	if s := &c.steps; s.restarts != c.Tx.Restarts() {
		s.restarts, s.runs, s.slow, s.lines = c.Tx.Restarts(), s.runs[:0], nil, monitor.Lines{}
	}
}

func (c *Call) settleSteps() {
	s, counters, config := &c.steps, c.Executor.Stats, c.Config()
	c.Session.Commands += int64(len(s.runs))
	for _, run := range s.runs {
		counters.Count(&c.tally, run, config)
	}
	for _, entry := range s.slow {
		counters.SlowLog.Add(entry, config)
	}
	s.runs, s.slow = s.runs[:0], nil
}

func (c *Call) settleTally() {
	counters := c.Executor.Stats
	counters.Settle(&c.tally)
	if hits, misses := c.Tx.TakeLookups(); hits+misses > 0 {
		counters.KeyspaceHits.Add(hits)
		counters.KeyspaceMisses.Add(misses)
	}
}

// SettleCounters lets a command that reads or resets statistics see all earlier ones.
func (c *Call) SettleCounters() {
	c.dropRestartedSteps()
	c.settleSteps()
	c.settleTally()
}
