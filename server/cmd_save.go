package server

import "time"

const errRewriteInProgress replyError = "ERR Background append only file rewriting already in progress"

func init() {
	const flags = admin | noScript | noAsyncLoading
	register("server", []command{
		{name: "save", arity: 1, flags: flags | noMulti, run: saveNow,
			summary: "Writes a snapshot. Only this connection waits for it."},
		{name: "bgsave", arity: -1, flags: flags, run: bgsave,
			usage: "[SCHEDULE]", summary: "Writes a snapshot of this moment in the background."},
		{name: "lastsave", arity: 1, flags: loading | stale | fast, categories: []string{"admin", "dangerous"},
			tips: []string{"nondeterministic_output"}, run: lastSave,
			summary: "Returns the Unix time of the last snapshot, or else of the server's start."},
		{name: "bgrewriteaof", arity: 1, flags: flags, run: bgRewriteAOF,
			summary: "Takes a checkpoint in the background, and trims the log."},
	})
	addInfo("Persistence", savesInfo)
}

func saveNow(c *call) error {
	if err := c.server.save(c.server.stopping); err != nil {
		return err
	}
	c.out.OK()
	return nil
}

func bgsave(c *call) error {
	switch {
	case len(c.args) > 2 || len(c.args) == 2 && !is(c.args[1], "SCHEDULE"):
		return errSyntax
	case c.server.runningSave() != nil:
		return errSaveInProgress
	}
	return c.startInBackground(c.server.saveInBackground, "Background saving")
}

func bgRewriteAOF(c *call) error {
	if c.server.saves.rewriting.Load() {
		return errRewriteInProgress
	}
	return c.startInBackground(c.server.rewriteInBackground, "Background append only file rewriting")
}

// startInBackground puts a job off until the end of an EXEC, whose writes it must cover.
func (c *call) startInBackground(start func() error, job string) error {
	if c.within != topLevel {
		c.afterRequest(func() { _ = start() }) // The log and INFO tell of a failure.
		c.out.Status(job + " scheduled")
		return nil
	}
	c.out.Status(job + " started")
	return start()
}

func lastSave(c *call) error {
	c.server.saves.mu.Lock()
	defer c.server.saves.mu.Unlock()
	c.out.Int64(c.server.lastSaveTime().Unix())
	return nil
}

func savesInfo(r *infoReport) {
	s, v := r.server, &r.server.saves
	v.mu.Lock()
	defer v.mu.Unlock()
	var running, keys, total int64
	current, last := int64(-1), int64(-1)
	if job := v.running; job != nil {
		running, keys, total, current = 1, job.keys.Load(), job.total.Load(), int64(time.Since(job.began)/time.Second)
	}
	if !v.lastEnd.IsZero() {
		last = int64(v.lastTook / time.Second)
	}
	r.number("current_save_keys_processed", keys)
	r.number("current_save_keys_total", total)
	r.number("rdb_changes_since_last_save", s.stats.changes.Load()-v.savedChanges)
	r.number("rdb_bgsave_in_progress", running)
	r.number("rdb_last_save_time", s.lastSaveTime().Unix())
	r.status("rdb_last_bgsave_status", v.lastErr)
	r.number("rdb_last_bgsave_time_sec", last)
	r.number("rdb_current_bgsave_time_sec", current)
	r.number("rdb_saves", v.count)
	r.number("rdb_saves_consecutive_failures", v.failedInARow)
	r.number("rdb_last_load_keys_expired", v.imported.Dropped)
	r.number("rdb_last_load_keys_loaded", v.imported.Keys)
	r.number("aof_rewrite_in_progress", oneIf(v.rewriting.Load()))
	r.status("aof_last_bgrewrite_status", v.rewriteErr)
}
