// Package follow makes the server a replica of a Redis or Valkey: it loads their snapshot, and replays their commands.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/replication"
	"cairn/replication/psync"
	"cairn/server/executor"
	"cairn/server/sieve"
	"cairn/storage"
)

// redisSpoolBytes of a Redis's snapshot and commands may wait on disk. Past that, Redis has to keep them.
const redisSpoolBytes = 16 << 30

// Follower is the server's time as the replica of one Redis or Valkey.
type Follower struct {
	Executor *executor.Executor
	Progress psync.Progress
}

var redisLinkStates = map[psync.Phase]replication.LinkState{
	psync.Loading: replication.Syncing, psync.Streaming: replication.Connected, psync.Draining: replication.Down,
}

// Follow goes on from the stored place. At what cannot be applied, it waits for another REPLICAOF.
func (f *Follower) Follow(ctx context.Context, link *replication.ForeignLink) error {
	e := f.Executor
	applier, err := newRedisApplier(e)
	defer applier.close()
	if err == nil || link.NeedsCopy { // The place may be among what is lost.
		err = f.follow(ctx, link, applier)
	}
	if errors.Is(err, psync.ErrLacksData) {
		return replication.ErrStranger
	}
	if ctx.Err() != nil || mayPass(err) {
		return err
	}
	ForgetPlace(ctx, e) // Going on from there would meet the same command again.
	e.Log.Error("stopped following Redis, which sent what cannot be applied; remove the cause or set leave-out-unsupported, and send REPLICAOF again",
		"primary", link.Address, "error", err)
	return link.Halt(ctx, err)
}

func (f *Follower) follow(ctx context.Context, link *replication.ForeignLink, applier *redisApplier) error {
	joined := false // Whether the data is a copy of this link's primary.
	remember := func() {
		link.Remember(replication.ForeignPlace{Run: *f.Progress.Run.Load(), ID: applier.place.ID, Offset: applier.place.Offset})
	}
	options := psync.Options{
		From: applier.place.Position, Keep: dataToKeep(link, applier.place.Position),
		ListeningPort: link.Settings.Port, WriteTimeout: link.Settings.LinkTimeout,
		SpoolDir: f.Executor.Store.ScratchDir(), SpoolBytes: f.spoolBytes, Progress: &f.Progress,
		Report: func(phase psync.Phase) {
			if !joined && phase != psync.Loading {
				joined = true
				remember()
			}
			link.Report(redisLinkStates[phase], applier.place.Offset)
		},
	}
	if link.NeedsCopy {
		options.From = psync.Position{}
	}
	link.Report(replication.Connecting, applier.place.Offset)
	err := psync.Follow(ctx, link.Conn, link.In, redisTarget{applier, ctx, link}, options)
	if joined {
		remember()
	}
	return err
}

// dataToKeep is nil if any snapshot may replace the data. The stored place is exact, and the remembered one stands in for it.
func dataToKeep(link *replication.ForeignLink, stored psync.Position) *psync.Origin {
	if link.MayDiscardData(redisPlaceRecord) {
		return nil
	}
	remembered := link.Remembered()
	return &psync.Origin{Position: cmp.Or(stored, psync.Position{ID: remembered.ID, Offset: remembered.Offset}), Run: remembered.Run}
}

// spoolBytes leaves a disk that is nearly full to the data.
func (f *Follower) spoolBytes() int64 {
	if f.Executor.Store.AdmitGrowth() != nil {
		return 0
	}
	return redisSpoolBytes
}

// mayPass tells the failures of the link and the disk from those that lie in what was sent.
func mayPass(err error) bool {
	_, ofLink := errors.AsType[psync.LinkError](err)
	_, ofDisk := errors.AsType[syscall.Errno](err)
	return ofLink || ofDisk || errors.Is(err, storage.ErrLowSpace) || errors.Is(err, storage.ErrClosed) || errors.Is(err, storage.ErrCorrupt)
}

// ForgetPlace must come before the data takes any write but Redis'e. It insists,
// since a later REPLICAOF would otherwise take changed data for a faithful copy.
func ForgetPlace(ctx context.Context, e *executor.Executor) {
	tx := e.Store.NewTx()
	for ctx.Err() == nil && e.Store.Err() == nil {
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
		if err == nil || e.Store.Damage().Lost { // Damaged data is never taken for a faithful copy.
			return
		}
		e.Log.Error("recording that the data no longer follows Redis failed, and is tried again", "error", err)
		time.Sleep(time.Second)
	}
}

// redisTarget adds the loading of snapshots to an applier.
type redisTarget struct {
	*redisApplier
	ctx  context.Context
	link *replication.ForeignLink
}

func (t redisTarget) Load(snapshot *psync.Snapshot) error {
	e, policy, began := t.executor, t.policy(), time.Now()
	place := redisPlace{Position: snapshot.Position, partial: policy.LeaveOut}
	e.Log.Info("loading a snapshot from Redis", "id", place.ID, "offset", place.Offset)
	var summary dump.Summary
	fill := func(store *storage.Store) (err error) {
		store.SuspendExpiry()
		_, err = policy.Load(t.ctx, func(listener obstacle.Listener) (err error) {
			summary, err = dump.Loader{Tell: listener, CheckLibrary: sieve.LibraryCheck(), CommandsFollow: true}.Load(snapshot.In, store)
			return err
		})
		if err != nil {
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
	if err := t.link.Replace(t.ctx, func(side storage.Options) error { return storage.Build(side, fill) }); err != nil {
		return err
	}
	t.place = place
	e.Log.Info("loaded the snapshot", "keys", summary.Keys, "libraries", summary.Libraries, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// Apply puts off what a Redis sends while the disk has no room for it.
func (t redisTarget) Apply(id string, commands []psync.Command) error {
	if err := t.executor.Store.AwaitRoom(t.ctx, appliedBytes); err != nil {
		return err
	}
	return t.redisApplier.Apply(id, commands)
}
