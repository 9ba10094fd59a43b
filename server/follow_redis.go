package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"cairn/dump"
	"cairn/replication"
	"cairn/replication/psync"
	"cairn/storage"
)

// redisSpoolBytes of a Redis's snapshot and commands may wait on disk. Past that, Redis has to keep them.
const redisSpoolBytes = 16 << 30

func init() {
	addInfo("Replication", func(r *infoReport) {
		f := r.server.replication.redis.Load()
		if f == nil || !r.server.replication.node.Status().Upstream.Foreign {
			return
		}
		if id := f.progress.ID.Load(); id != nil {
			r.text("redis_replid", *id)
		}
		r.number("redis_received_bytes", f.progress.Received.Load())
		r.number("redis_spooled_bytes", f.progress.Spooled.Load())
		if cause := f.stopped.Load(); cause != nil {
			r.text("master_link_stopped", *cause)
		}
	})
}

// redisFollower is the server's time as the replica of one Redis or Valkey.
type redisFollower struct {
	server   *Server
	progress psync.Progress
	stopped  atomic.Pointer[string] // Why it follows no further, or nil.
	retry    chan struct{}
}

func (s *Server) newRedisFollower() replication.Foreign {
	f := &redisFollower{server: s, retry: make(chan struct{}, 1)}
	s.replication.redis.Store(f)
	return f
}

var redisLinkStates = map[psync.Phase]replication.LinkState{
	psync.Loading: replication.Syncing, psync.Streaming: replication.Connected, psync.Draining: replication.Down,
}

// Follow goes on from the stored place. At what cannot be applied, it waits for another REPLICAOF.
func (f *redisFollower) Follow(ctx context.Context, link *replication.ForeignLink) error {
	s := f.server
	applier, err := newRedisApplier(s)
	if err == nil {
		link.Report(replication.Connecting, applier.place.Offset)
		err = psync.Follow(ctx, link.Conn, link.In, redisTarget{applier, ctx}, psync.Options{
			From: applier.place.Position, ListeningPort: link.Settings.Port, WriteTimeout: link.Settings.LinkTimeout,
			SpoolDir: s.store.ScratchDir(), SpoolBytes: f.spoolBytes, Progress: &f.progress,
			Report: func(phase psync.Phase) { link.Report(redisLinkStates[phase], applier.place.Offset) },
		})
	}
	if ctx.Err() != nil || mayPass(err) {
		return err
	}
	link.Report(replication.Down, applier.place.Offset)
	s.forgetRedisPlace(ctx) // Going on from there would meet the same command again.
	cause := err.Error()
	f.stopped.Store(&cause)
	s.log.Error("stopped following Redis, which sent what cannot be applied; remove the cause, and send REPLICAOF again",
		"primary", link.Address, "error", err)
	select {
	case <-ctx.Done():
	case <-f.retry:
	}
	f.stopped.Store(nil)
	return err
}

// spoolBytes leaves a disk that is nearly full to the data.
func (f *redisFollower) spoolBytes() int64 {
	if f.server.store.AdmitGrowth() != nil {
		return 0
	}
	return redisSpoolBytes
}

// mayPass tells the failures of the link and the disk from those that lie in what was sent.
func mayPass(err error) bool {
	_, ofLink := errors.AsType[psync.LinkError](err)
	_, ofDisk := errors.AsType[syscall.Errno](err)
	return ofLink || ofDisk || errors.Is(err, storage.ErrLowSpace) || errors.Is(err, storage.ErrClosed)
}

// retryRedis reports whether following a Redis had stopped, and has it begin again.
func (s *Server) retryRedis() bool {
	f := s.replication.redis.Load()
	if f == nil || f.stopped.Swap(nil) == nil {
		return false
	}
	f.retry <- struct{}{}
	return true
}

// forgetRedisPlace must come before the data takes any write but Redis's. It insists,
// since a later REPLICAOF would otherwise take changed data for a faithful copy.
func (s *Server) forgetRedisPlace(ctx context.Context) {
	tx := s.store.NewTx()
	for ctx.Err() == nil && s.store.Err() == nil {
		var stored bool
		err := tx.Run(storage.Read, 0, nil, func() error {
			stored = tx.Global(redisPlaceRecord) != nil
			return nil
		})
		if stored {
			err = tx.Run(storage.Write, 0, nil, func() error {
				tx.DeleteGlobal(redisPlaceRecord)
				return nil
			})
		}
		if err == nil {
			return
		}
		s.log.Error("recording that the data no longer follows Redis failed, and is tried again", "error", err)
		time.Sleep(time.Second)
	}
}

// redisTarget adds the loading of snapshots to an applier.
type redisTarget struct {
	*redisApplier
	ctx context.Context
}

func (t redisTarget) Load(snapshot *psync.Snapshot) error {
	s, place, began := t.server, redisPlace{Position: snapshot.Position}, time.Now()
	s.log.Info("loading a snapshot from Redis", "id", place.ID, "offset", place.Offset)
	var summary dump.Summary
	fill := func(store *storage.Store) (err error) {
		store.SuspendExpiry()
		if summary, err = dump.Load(snapshot.In, store); err != nil {
			return fmt.Errorf("the snapshot: %w", err)
		}
		// A primary that is itself a replica selects no database after its snapshot.
		if place.db, err = strconv.Atoi(cmp.Or(summary.Aux["repl-stream-db"], "0")); err != nil || place.db < 0 || place.db >= store.Databases() {
			return fmt.Errorf("the commands go on in database %q, but the setting databases is %d", summary.Aux["repl-stream-db"], store.Databases())
		}
		tx := store.NewTx()
		return cmp.Or(snapshot.End(), tx.Run(storage.Write, 0, nil, func() error {
			place.store(tx)
			return nil
		}))
	}
	if err := s.store.Replace(t.ctx, func(side storage.Options) error { return storage.Build(side, fill) }); err != nil {
		return err
	}
	t.place = place
	if len(summary.SkippedModules) > 0 {
		s.log.Warn("modules' data outside the keys was left out", "modules", summary.SkippedModules)
	}
	s.log.Info("loaded the snapshot", "keys", summary.Keys, "libraries", summary.Libraries, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
