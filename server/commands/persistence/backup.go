package persistence

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"time"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/session"
	"cairn/server/status"
	"cairn/storage"
)

const (
	// These bound the memory and the time that one command takes.
	maxBackupReadBytes = 1 << 20
	maxBackupHashBytes = 64 << 20

	errNoBase     command.Error = "ERR this connection holds no base"
	errIncomplete command.Error = "INCOMPLETE this server has lost data to damage, so it gives no new base. " +
		"Back up a sound replica, restore the last backup, or accept the loss with CAIRN.DAMAGE FORGET"
)

func backupRows() []command.Spec {
	const flags = command.Admin | command.NoScript | command.NoMulti | command.SkipSlowlog
	return command.Group("server", []command.Spec{
		{Name: "cairn.backup", Arity: -2, Summary: "Hands out the tables and the log, for the program cairn backup.", Subcommands: []command.Spec{
			{Name: "status", Arity: 2, Flags: flags, Run: executor.Bind(backupStatus),
				Summary: "Syncs the log, and tells where it ends."},
			{Name: "base", Arity: 2, Flags: flags, Run: executor.Bind(backupBase),
				Summary: "Sets a copy of the tables aside for this connection, and tells its place in the log."},
			{Name: "files", Arity: 2, Flags: flags, Run: executor.Bind(backupFiles),
				Summary: "Gives the names and sizes of the base's files."},
			{Name: "hash", Arity: 5, Flags: flags, Run: executor.Bind(backupHash),
				Usage: "file offset count", Summary: "Gives the SHA-256 of a part of one of the base's files."},
			{Name: "read", Arity: 5, Flags: flags, Run: executor.Bind(backupRead),
				Usage: "file offset count", Summary: "Gives a part of one of the base's files."},
			{Name: "endbase", Arity: 2, Flags: flags, Run: executor.Bind(backupEndBase),
				Summary: "Gives up the base."},
			{Name: "openlog", Arity: 5, Flags: flags, Run: executor.Bind(backupOpenLog),
				Usage: "history position fingerprint", Summary: "Keeps the log from a place on, for this connection to read."},
			{Name: "readlog", Arity: 4, Flags: flags, Run: executor.Bind(backupReadLog),
				Usage: "position count", Summary: "Gives the next bytes of the open log, as far as it is synced."},
			command.HelpRow(),
		}},
	})
}

// backupHold is what a connection keeps the store from deleting.
type backupHold struct {
	base   *storage.Base
	log    *storage.LogReader
	logger *slog.Logger
}

func holdOf(c *executor.Call) *backupHold {
	hold := session.Attached[backupHold](c.Session)
	hold.logger = c.Executor.Log
	return hold
}

func (h *backupHold) Release() {
	h.releaseBase()
	h.replaceLog(nil)
}

func (h *backupHold) releaseBase() {
	if h.base == nil {
		return
	}
	if err := h.base.Close(); err != nil {
		h.logger.Warn("removing a backup's files failed", "error", err)
	}
	h.base = nil
}

func (h *backupHold) replaceLog(log *storage.LogReader) {
	if h.log != nil {
		h.log.Close()
	}
	h.log = log
}

// sealLog marks the log's end. It also returns the present time, and up to when the log has every write that any node took.
func sealLog(c *executor.Call) (end storage.Mark, now, covered int64, err error) {
	now = c.Store.Now()
	covered = c.Executor.Node.Vouch(c.Executor.Life.Stopping, now)
	time.Sleep(time.Millisecond) // The writes of that millisecond are still to come.
	end, err = c.Store.SealLog(covered)
	return end, now, covered, err
}

func backupStatus(c *executor.Call) error {
	end, now, covered, err := sealLog(c)
	if log := holdOf(c).log; err == nil && log != nil {
		// After a full sync the end is that of another log, even if it lies at the same place.
		if _, err = log.Read(nil); !errors.Is(err, storage.ErrLogTrimmed) {
			err = nil
		}
	}
	if err != nil {
		return describeLogError(err)
	}
	describeMark(c, end, covered, now, covered)
	return nil
}

func backupBase(c *executor.Call) error {
	holdOf(c).releaseBase()
	_, now, covered, err := sealLog(c)
	if err != nil {
		return err
	}
	base, err := c.Store.Base()
	if errors.Is(err, storage.ErrIncomplete) {
		return errIncomplete
	} else if err != nil {
		return err
	}
	holdOf(c).base = base
	describeMark(c, base.Mark, max(base.Time, now), now, covered)
	return nil
}

func describeMark(c *executor.Call, mark storage.Mark, at, now, covered int64) {
	var histories, forks []string
	if mark.Origin != "" {
		histories = append(histories, mark.Origin)
	}
	for _, h := range mark.Histories {
		histories, forks = append(histories, h.ID), append(forks, fmt.Sprintf("%s:%d:%d", h.ID, h.Start, h.Time))
	}
	stats := c.Store.Stats()
	c.Out.Map(12)
	c.Out.TextField("history", mark.History)
	c.Out.IntField("position", int64(mark.Position))
	c.Out.TextField("fingerprint", mark.Fingerprint)
	c.Out.IntField("time", at)
	c.Out.IntField("covered", covered)
	c.Out.IntField("written", mark.Time)
	c.Out.IntField("clock", now)
	c.Out.IntField("primary", status.OneIf(c.Executor.IsPrimary()))
	c.Out.TextField("histories", strings.Join(histories, " "))
	c.Out.TextField("forks", strings.Join(forks, " "))
	c.Out.IntField("data-bytes", stats.TableBytes+stats.DirtyBytes)
	c.Out.IntField("storage-format", int64(mark.Format))
}

func backupFiles(c *executor.Call) error {
	base := holdOf(c).base
	if base == nil {
		return errNoBase
	}
	c.Out.Map(len(base.Files))
	for _, file := range base.Files {
		c.Out.IntField(file.Name, file.Bytes)
	}
	return nil
}

func backupHash(c *executor.Call) error {
	return withFilePart(c, maxBackupHashBytes, func(part io.Reader) error {
		digest := sha256.New()
		_, err := io.Copy(digest, part)
		c.Out.BulkString(hex.EncodeToString(digest.Sum(nil)))
		return err
	})
}

func backupRead(c *executor.Call) error {
	return withFilePart(c, maxBackupReadBytes, func(part io.Reader) error { return bulkFrom(c, part) })
}

// withFilePart opens what the arguments file, offset and count name. The file's end may cut it short.
func withFilePart(c *executor.Call, maxCount int64, use func(io.Reader) error) error {
	offset, offsetErr := command.ParseIntBetween(c.Args[3], 0, math.MaxInt64, command.ErrNotPositive)
	count, countErr := command.ParseIntBetween(c.Args[4], 1, maxCount, nil)
	if err := cmp.Or(offsetErr, countErr); err != nil {
		return err
	}
	if holdOf(c).base == nil {
		return errNoBase
	}
	file, err := holdOf(c).base.Open(string(c.Args[2]))
	if errors.Is(err, storage.ErrCorrupt) {
		return command.Errorf("DAMAGED %v", err)
	} else if err != nil {
		return err
	}
	if _, err = file.Seek(offset, io.SeekStart); err == nil {
		err = use(io.LimitReader(file, count))
	}
	return cmp.Or(err, file.Close())
}

func bulkFrom(c *executor.Call, bounded io.Reader) error {
	content, err := io.ReadAll(bounded)
	c.Out.Bulk(content)
	return err
}

func backupEndBase(c *executor.Call) error {
	holdOf(c).releaseBase()
	c.Out.OK()
	return nil
}

func backupOpenLog(c *executor.Call) error {
	position, err := command.ParseIntBetween(c.Args[3], 0, math.MaxInt64, command.ErrNotPositive)
	if err != nil {
		return err
	}
	log, err := c.Store.ReadLog(storage.Place{History: string(c.Args[2]), Position: storage.Position(position)})
	if err != nil {
		return describeLogError(err)
	}
	ours, err := c.Store.Fingerprint(log.Position())
	if theirs := string(c.Args[4]); err == nil && ours != "" && theirs != "" && ours != theirs {
		err = storage.ErrOtherHistory
	}
	if err != nil {
		log.Close()
		return describeLogError(err)
	}
	holdOf(c).replaceLog(log)
	c.Out.OK()
	return nil
}

func backupReadLog(c *executor.Call) error {
	position, positionErr := command.ParseInt(c.Args[2])
	count, countErr := command.ParseIntBetween(c.Args[3], 1, maxBackupReadBytes, nil)
	if err := cmp.Or(positionErr, countErr); err != nil {
		return err
	}
	log := holdOf(c).log
	if log == nil || int64(log.Position()) != position {
		return command.Errorf("ERR this connection has no log open at position %d", position)
	}
	return describeLogError(bulkFrom(c, io.LimitReader(log, count)))
}

// describeLogError gives a code of their own to the failures that call for a new base.
func describeLogError(err error) error {
	if errors.Is(err, storage.ErrLogTrimmed) || errors.Is(err, storage.ErrOtherHistory) {
		return command.Errorf("NOLOG %v", err)
	}
	return err
}
