package persistence

import (
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/saves"
)

func (f *family) saveRows() []command.Spec {
	const flags = command.Admin | command.NoScript | command.NoAsyncLoading
	return command.Group("server", []command.Spec{
		{Name: "save", Arity: 1, Flags: flags | command.NoMulti, Run: executor.Bind(f.saveNow),
			Summary: "Writes a snapshot. Only this connection waits for it."},
		{Name: "bgsave", Arity: -1, Flags: flags, Run: executor.Bind(f.bgsave),
			Usage: "[SCHEDULE]", Summary: "Writes a snapshot of this moment in the background."},
		{Name: "lastsave", Arity: 1, Flags: command.Loading | command.Stale | command.Fast, Categories: []string{"admin", "dangerous"},
			Tips: []string{"nondeterministic_output"}, Run: executor.Bind(f.lastSave),
			Summary: "Returns the Unix time of the last snapshot, or else of the server's start."},
		{Name: "bgrewriteaof", Arity: 1, Flags: flags, Run: executor.Bind(f.bgRewriteAOF),
			Summary: "Takes a checkpoint in the background, and trims the log."},
	})
}

func (f *family) saveNow(c *executor.Call) error {
	if err := f.saves.Save(c.Executor.Life.Stopping); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}

func (f *family) bgsave(c *executor.Call) error {
	switch {
	case len(c.Args) > 2 || len(c.Args) == 2 && !command.Is(c.Args[1], "SCHEDULE"):
		return command.ErrSyntax
	case f.saves.Report().Saving:
		return saves.ErrSaveInProgress
	}
	return startInBackground(c, f.saves.SaveInBackground, "Background saving")
}

func (f *family) bgRewriteAOF(c *executor.Call) error {
	if f.saves.Report().Rewriting {
		return saves.ErrRewriteInProgress
	}
	return startInBackground(c, f.saves.RewriteInBackground, "Background append only file rewriting")
}

// startInBackground puts a job off until the end of an EXEC, whose writes it must cover.
func startInBackground(c *executor.Call, start func() error, job string) error {
	if c.Within != command.TopLevel {
		c.AfterRequest(func() { _ = start() }) // The log and INFO tell of a failure.
		c.Out.Status(job + " scheduled")
		return nil
	}
	c.Out.Status(job + " started")
	return start()
}

func (f *family) lastSave(c *executor.Call) error {
	c.Out.Int64(f.saves.Report().LastSave.Unix())
	return nil
}
