package server

import (
	"slices"

	"cairn/replication/psync"
	"cairn/server/metrics"
	"cairn/storage"
)

const (
	// errLowSpace has the code by which clients know that they may still delete.
	errLowSpace replyError = "OOM command not allowed when the disk is nearly full. Delete keys or free space."
	// errDiskFull is Redis's text for the same trouble.
	errDiskFull replyError = "MISCONF Errors writing to the AOF file: No space left on device"
)

func init() {
	addInfo("Storage", func(r *infoReport) {
		space := r.server.store.Space()
		r.text("disk_status", diskStatus(space))
		r.number("disk_free_bytes", space.FreeBytes)
		r.number("disk_reserve_bytes", space.ReserveBytes)
		r.number("reply_file_bytes", r.server.replies.FileBytes.Load())
	})
}

func diskStatus(space storage.Space) string {
	switch {
	case space.Exhausted:
		return "full"
	case space.Low:
		return "low"
	}
	return "ok"
}

func (s *Server) measureDisk(r metrics.Report) {
	space := s.store.Space()
	r.Value("disk_low", "1 while writes that add data are refused.", float64(oneIf(space.Low)))
	r.Value("disk_free_bytes", "Free space of the data's file system.", float64(space.FreeBytes))
	r.Value("disk_reserve_bytes", "Free space below which writes that add data are refused.", float64(space.ReserveBytes))
}

// admitWhileDiskIsLow refuses the writes that Redis refuses when it is out of memory.
func (c *call) admitWhileDiskIsLow(command *command, args [][]byte) error {
	if command.access() == storage.Read && !command.controlsTransaction {
		return nil
	}
	if c.server.store.AdmitGrowth() != nil && c.addsData(command, args) {
		return errLowSpace
	}
	return nil
}

func (c *call) addsData(command *command, args [][]byte) bool {
	if command.name == "exec" {
		t := &c.client.transaction
		return slices.ContainsFunc(t.queued, func(q queuedCommand) bool { return c.addsData(q.command, t.args[q.from:q.to]) })
	}
	if flags, found := c.server.scriptFlags(command, args); found {
		return flags.NeedsRoom()
	}
	return command.flags&(write|denyOOM) == write|denyOOM
}

// admitScriptStep judges a script that has declared nothing by its first write.
// As in Redis, one that has begun to write is not stopped halfway.
func (c *call) admitScriptStep(command *command) error {
	run := c.tx.Restarts() + 1
	if command.flags&write == 0 || c.wroteInRun == run {
		return nil
	}
	if command.flags&denyOOM != 0 && c.server.store.AdmitGrowth() != nil {
		if flags, _ := c.server.scriptFlags(c.command, c.args); !flags.AllowsOOM() {
			return errLowSpace
		}
	}
	c.wroteInRun = run
	return nil
}

// Apply puts off what a Redis sends while the disk has no room for it.
func (t redisTarget) Apply(id string, commands []psync.Command) error {
	if err := t.server.store.AwaitRoom(t.ctx, appliedBytes); err != nil {
		return err
	}
	return t.redisApplier.Apply(id, commands)
}
