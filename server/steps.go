package server

import "time"

// stepLog holds back what is known of the commands within an EXEC or a script,
// until their transaction can no longer be restarted.
type stepLog struct {
	begun    bool
	restarts int // Of the transaction, when the steps ran.
	runs     []commandRun
	slow     []slowEntry
	lines    monitorLines

	// The time of inner commands, which counts for the outer one too.
	scriptTime, execTime time.Duration
}

// maxHeldSteps bounds a stepLog. A restart after more steps counts those twice.
const maxHeldSteps = 1024

// ran follows every command that was run, also within another.
func (c *call) ran(command *command, args [][]byte, err error) {
	now := c.server.uptime()
	run := commandRun{command, now - c.clock, err != nil}
	c.clock = now
	if c.within != topLevel {
		c.holdStep(run, args)
		return
	}
	if c.steps.begun {
		run.elapsed += c.steps.scriptTime + c.steps.execTime
		c.steps.begun, c.steps.scriptTime, c.steps.execTime = false, 0, 0
		c.dropRestartedSteps()
		c.settleSteps()
	}
	config := c.server.config.Load()
	if c.client.waiter.Load() != nil {
		c.client.operations.blockedSilently = c.client.isSilenced()
	} else if c.count(run, config); isSlow(config, run.elapsed) {
		c.noteSlow(run, args)
	}
	if c.server.operations.monitors.any() || len(c.steps.lines.text) > 0 {
		c.describe(command, args)
		c.feedMonitors()
	}
}

func (c *call) holdStep(run commandRun, args [][]byte) {
	s := &c.steps
	c.dropRestartedSteps()
	s.begun = true
	if c.within == withinScript { // Its time includes the Lua before it, so only the script can be slow.
		s.scriptTime += run.elapsed
	} else {
		run.elapsed += s.scriptTime
		s.scriptTime, s.execTime = 0, s.execTime+run.elapsed
		if isSlow(c.server.config.Load(), run.elapsed) {
			c.noteSlow(run, args)
		}
	}
	if s.runs = append(s.runs, run); len(s.runs) == maxHeldSteps {
		c.settleSteps()
	}
	if c.server.operations.monitors.any() {
		c.describe(run.command, args)
	}
}

func (c *call) dropRestartedSteps() {
	if s := &c.steps; s.restarts != c.tx.Restarts() {
		s.restarts, s.runs, s.slow, s.lines = c.tx.Restarts(), s.runs[:0], nil, monitorLines{}
	}
}

func (c *call) settleSteps() {
	s, config := &c.steps, c.server.config.Load()
	for _, run := range s.runs {
		c.count(run, config)
	}
	for _, entry := range s.slow {
		c.server.logSlow(entry)
	}
	s.runs, s.slow = s.runs[:0], nil
}

// settleCounters lets a command that reads or resets statistics see all earlier ones.
func (c *call) settleCounters() {
	c.dropRestartedSteps()
	c.settleSteps()
	c.settleTally()
}
