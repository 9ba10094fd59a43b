package observe

import (
	"cairn/server/command"
	"cairn/server/executor"
)

func (f *family) infoRows() []command.Spec {
	return command.Group("server", []command.Spec{
		{Name: "info", Arity: -1, Flags: command.Loading | command.Stale, Categories: []string{"dangerous"},
			Tips: []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"}, Run: executor.Bind(f.info),
			Usage: "[section ...]", Summary: "Reports the server's state and counters."},
		{Name: "monitor", Arity: 1, Flags: command.Admin | command.NoScript | command.Loading | command.Stale, Run: executor.Bind(monitor),
			Summary: "Sends this connection a line for each command that the server runs."},
	})
}

func (f *family) info(c *executor.Call) error {
	c.SettleCounters()
	c.Out.Text(f.status.Info(c.Args[1:]))
	return nil
}

func monitor(c *executor.Call) error {
	if c.Within != command.TopLevel {
		return command.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	if c.Executor.Monitors.Add(c.Session) {
		c.Out.OK()
	}
	return nil
}
