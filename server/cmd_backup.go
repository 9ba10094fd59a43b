package server

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"cairn/storage"
)

const (
	// These bound the memory and the time that one command takes.
	maxBackupReadBytes = 1 << 20
	maxBackupHashBytes = 64 << 20

	errNoBase     replyError = "ERR this connection holds no base"
	errIncomplete replyError = "INCOMPLETE this server has lost data to damage, so it gives no new base. " +
		"Back up a sound replica, restore the last backup, or accept the loss with CAIRN.DAMAGE FORGET"
)

func init() {
	const flags = admin | noScript | noMulti | skipSlowlog
	register("server", []command{
		{name: "cairn.backup", arity: -2, summary: "Hands out the tables and the log, for the program cairn backup.", subcommands: []command{
			{name: "status", arity: 2, flags: flags, run: backupStatus,
				summary: "Syncs the log, and tells where it ends."},
			{name: "base", arity: 2, flags: flags, run: backupBase,
				summary: "Sets a copy of the tables aside for this connection, and tells its place in the log."},
			{name: "files", arity: 2, flags: flags, run: backupFiles,
				summary: "Gives the names and sizes of the base's files."},
			{name: "hash", arity: 5, flags: flags, run: backupHash,
				usage: "file offset count", summary: "Gives the SHA-256 of a part of one of the base's files."},
			{name: "read", arity: 5, flags: flags, run: backupRead,
				usage: "file offset count", summary: "Gives a part of one of the base's files."},
			{name: "endbase", arity: 2, flags: flags, run: backupEndBase,
				summary: "Gives up the base."},
			{name: "openlog", arity: 5, flags: flags, run: backupOpenLog,
				usage: "history position fingerprint", summary: "Keeps the log from a place on, for this connection to read."},
			{name: "readlog", arity: 4, flags: flags, run: backupReadLog,
				usage: "position count", summary: "Gives the next bytes of the open log, as far as it is synced."},
			helpRow(),
		}},
	})
}

// clientBackup is what a connection keeps the store from deleting.
type clientBackup struct {
	base *storage.Base
	log  *storage.LogReader
}

func (c *client) releaseBackup() {
	c.releaseBase()
	c.replaceLog(nil)
}

func (c *client) releaseBase() {
	if base := c.backup.base; base != nil {
		c.backup.base = nil
		if err := base.Close(); err != nil {
			c.server.log.Warn("removing a backup's files failed", "error", err)
		}
	}
}

func (c *client) replaceLog(log *storage.LogReader) {
	if c.backup.log != nil {
		c.backup.log.Close()
	}
	c.backup.log = log
}

// sealLog marks the log's end. It also returns the present time, and up to when the log has every write that any node took.
func (c *call) sealLog() (end storage.Mark, now, covered int64, err error) {
	s := c.server
	now = s.store.Now()
	covered = s.replication.node.Vouch(s.stopping, now)
	time.Sleep(time.Millisecond) // The writes of that millisecond are still to come.
	end, err = s.store.SealLog(covered)
	return end, now, covered, err
}

func backupStatus(c *call) error {
	end, now, covered, err := c.sealLog()
	if log := c.client.backup.log; err == nil && log != nil {
		// After a full sync the end is that of another log, even if it lies at the same place.
		if _, err = log.Read(nil); !errors.Is(err, storage.ErrLogTrimmed) {
			err = nil
		}
	}
	if err != nil {
		return describeLogError(err)
	}
	c.describeMark(end, covered, now, covered)
	return nil
}

func backupBase(c *call) error {
	c.client.releaseBase()
	_, now, covered, err := c.sealLog()
	if err != nil {
		return err
	}
	base, err := c.server.store.Base()
	if errors.Is(err, storage.ErrIncomplete) {
		return errIncomplete
	} else if err != nil {
		return err
	}
	c.client.backup.base = base
	c.describeMark(base.Mark, max(base.Time, now), now, covered)
	return nil
}

func (c *call) describeMark(mark storage.Mark, at, now, covered int64) {
	var histories, forks []string
	if mark.Origin != "" {
		histories = append(histories, mark.Origin)
	}
	for _, h := range mark.Histories {
		histories, forks = append(histories, h.ID), append(forks, fmt.Sprintf("%s:%d:%d", h.ID, h.Start, h.Time))
	}
	stats := c.server.store.Stats()
	c.out.Map(12)
	c.textField("history", mark.History)
	c.intField("position", int64(mark.Position))
	c.textField("fingerprint", mark.Fingerprint)
	c.intField("time", at)
	c.intField("covered", covered)
	c.intField("written", mark.Time)
	c.intField("clock", now)
	c.intField("primary", oneIf(c.server.isPrimary()))
	c.textField("histories", strings.Join(histories, " "))
	c.textField("forks", strings.Join(forks, " "))
	c.intField("data-bytes", stats.TableBytes+stats.DirtyBytes)
	c.intField("storage-format", storage.FormatVersion)
}

func backupFiles(c *call) error {
	base := c.client.backup.base
	if base == nil {
		return errNoBase
	}
	c.out.Map(len(base.Files))
	for _, file := range base.Files {
		c.intField(file.Name, file.Bytes)
	}
	return nil
}

func backupHash(c *call) error {
	return c.withFilePart(maxBackupHashBytes, func(part io.Reader) error {
		digest := sha256.New()
		_, err := io.Copy(digest, part)
		c.out.BulkString(hex.EncodeToString(digest.Sum(nil)))
		return err
	})
}

func backupRead(c *call) error { return c.withFilePart(maxBackupReadBytes, c.bulkFrom) }

// withFilePart opens what the arguments file, offset and count name. The file's end may cut it short.
func (c *call) withFilePart(maxCount int64, use func(io.Reader) error) error {
	offset, offsetErr := parseIntBetween(c.args[3], 0, math.MaxInt64, errNotPositive)
	count, countErr := parseIntBetween(c.args[4], 1, maxCount, nil)
	if err := cmp.Or(offsetErr, countErr); err != nil {
		return err
	}
	if c.client.backup.base == nil {
		return errNoBase
	}
	file, err := c.client.backup.base.Open(string(c.args[2]))
	if errors.Is(err, storage.ErrCorrupt) {
		return errorf("DAMAGED %v", err)
	} else if err != nil {
		return err
	}
	if _, err = file.Seek(offset, io.SeekStart); err == nil {
		err = use(io.LimitReader(file, count))
	}
	return cmp.Or(err, file.Close())
}

func (c *call) bulkFrom(bounded io.Reader) error {
	content, err := io.ReadAll(bounded)
	c.out.Bulk(content)
	return err
}

func backupEndBase(c *call) error {
	c.client.releaseBase()
	c.out.OK()
	return nil
}

func backupOpenLog(c *call) error {
	position, err := parseIntBetween(c.args[3], 0, math.MaxInt64, errNotPositive)
	if err != nil {
		return err
	}
	log, err := c.server.store.ReadLog(storage.Place{History: string(c.args[2]), Position: storage.Position(position)})
	if err != nil {
		return describeLogError(err)
	}
	ours, err := c.server.store.Fingerprint(log.Position())
	if theirs := string(c.args[4]); err == nil && ours != "" && theirs != "" && ours != theirs {
		err = storage.ErrOtherHistory
	}
	if err != nil {
		log.Close()
		return describeLogError(err)
	}
	c.client.replaceLog(log)
	c.out.OK()
	return nil
}

func backupReadLog(c *call) error {
	position, positionErr := parseInt(c.args[2])
	count, countErr := parseIntBetween(c.args[3], 1, maxBackupReadBytes, nil)
	if err := cmp.Or(positionErr, countErr); err != nil {
		return err
	}
	log := c.client.backup.log
	if log == nil || int64(log.Position()) != position {
		return errorf("ERR this connection has no log open at position %d", position)
	}
	return describeLogError(c.bulkFrom(io.LimitReader(log, count)))
}

// describeLogError gives a code of their own to the failures that call for a new base.
func describeLogError(err error) error {
	if errors.Is(err, storage.ErrLogTrimmed) || errors.Is(err, storage.ErrOtherHistory) {
		return errorf("NOLOG %v", err)
	}
	return err
}
