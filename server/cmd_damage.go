package server

import (
	"errors"
	"strings"

	"cairn/codec"
	"cairn/server/metrics"
	"cairn/storage"
)

const (
	errSoundReplica replyError = "ERR an in-sync replica has what this node has lost: fail over to it, or detach it first"
	errHealsUnasked replyError = "ERR a replica heals by taking a new copy: to keep this one, send REPLICAOF NO ONE first"
)

func init() {
	const flags = admin | noScript | noMulti | skipSlowlog | loading | stale
	register("server", []command{
		{name: "cairn.damage", arity: -2, summary: "Finds and deals with damage to the stored data.", subcommands: []command{
			{name: "scrub", arity: 2, flags: flags, run: damageScrub,
				summary: "Checks all stored data now, and counts the damaged files that it finds."},
			{name: "keys", arity: 2, flags: flags, run: damageKeys,
				summary: "Lists the keys that damage has cost."},
			{name: "forget", arity: 2, flags: flags, run: damageForget,
				summary: "Deletes the keys that damage has cost, so that the server is sound again."},
			helpRow(),
		}},
	})
	addInfo("Storage", damageInfo)
}

func damageScrub(c *call) error {
	store := c.server.store
	before := store.Damage().Found
	c.flush()
	if err := store.Scrub(c.server.stopping); err != nil {
		return err
	}
	c.out.Int64(store.Damage().Found - before)
	return nil
}

func damageKeys(c *call) error {
	store, start := c.server.store, c.out.Mark()
	return store.OutlastDamage(c.server.stopping, func() error {
		c.out.Truncate(start)
		snapshot, err := store.Snapshot()
		if err != nil {
			return err
		}
		count := 0
		err = snapshot.Lost(func(lost storage.Lost) error {
			count++
			c.replyLost(lost)
			return c.server.stopping.Err()
		})
		c.out.Enclose(start, codec.Array, count)
		return errors.Join(err, snapshot.Close())
	})
}

func (c *call) replyLost(lost storage.Lost) {
	if lost.Kind == storage.LostGlobals {
		c.out.Strings("functions")
		return
	}
	kind, fields := "key", 3
	switch {
	case lost.Kind == storage.LostPart:
		kind = "part"
	case lost.Kind == storage.LostRange && c.server.cluster != nil:
		kind, fields = "range", 6
	case lost.Kind == storage.LostRange:
		kind, fields = "range", 4
	}
	c.out.Array(fields)
	c.out.BulkString(kind)
	c.out.Int(lost.DB)
	c.out.Bulk(lost.Name)
	if fields > 3 {
		c.out.BulkOrNull(lost.Until, lost.Until != nil)
	}
	if fields > 4 {
		c.out.Int(lost.Slot)
		c.out.Int(lost.UntilSlot)
	}
}

func damageForget(c *call) error {
	s := c.server
	if !s.isPrimary() {
		return errHealsUnasked
	}
	if s.store.Damage().Lost && s.replication.node.Status().InSync > 0 {
		return errSoundReplica
	}
	c.flush()
	if err := s.store.Forget(s.stopping); err != nil {
		return err
	}
	c.out.OK()
	return nil
}

// damageStatus is "ok", "found" while damage is being dealt with, or "lost".
func damageStatus(damage storage.Damage) string {
	switch {
	case damage.Lost:
		return "lost"
	case len(damage.Files) > 0:
		return "found"
	}
	return "ok"
}

func damageInfo(r *infoReport) {
	damage, scrub := r.server.store.Damage(), r.server.store.ScrubStatus()
	r.text("damage_status", damageStatus(damage))
	r.number("damage_found", damage.Found)
	r.text("damaged_files", strings.Join(damage.Files, ","))
	r.number("scrub_in_progress", oneIf(scrub.Running))
	r.number("scrub_last_time", max(0, scrub.LastEnded.Unix()))
	r.number("scrub_bytes", scrub.Bytes)
}

func (s *Server) measureDamage(r metrics.Report) {
	damage, scrub := s.store.Damage(), s.store.ScrubStatus()
	r.Value("damage_found_total", "Damaged files found, also those that were mended.", float64(damage.Found))
	r.Value("damaged_files", "Files whose damage has yet to be dealt with, or has cost data.", float64(len(damage.Files)))
	r.Value("data_lost", "1 while this node lacks data that it should have.", float64(oneIf(damage.Lost)))
	r.Value("scrub_last_timestamp_seconds", "When all stored data was last checked, or 0.", float64(max(0, scrub.LastEnded.Unix())))
	r.Value("scrub_bytes_total", "Bytes that scrubs have read.", float64(scrub.Bytes))
}
