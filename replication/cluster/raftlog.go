package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// raftErrorInterval keeps Raft, which tries again many times a second, from flooding the log.
const raftErrorInterval = time.Minute

// raftLog passes on Raft's errors. Its other messages are at the level debug: what matters is logged when the map changes.
type raftLog struct {
	ctx context.Context // The group's. Once it has ended, every call fails.
	log *slog.Logger

	mu     sync.Mutex
	logged map[string]time.Time
}

func (r *raftLog) Accept(_ string, severity hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	if severity >= hclog.Error && r.ctx.Err() == nil && !slices.ContainsFunc(args, isRoutine) && r.isDue(message) {
		level = slog.LevelError
		if slices.ContainsFunc(args, func(arg any) bool { return arg == "peer" || arg == "target" }) {
			level = slog.LevelWarn // The fault is another node's.
		}
	}
	r.log.Log(r.ctx, level, "raft: "+message, args...)
}

// isRoutine knows the errors that are no faults. By one the leader finds that a voter needs a snapshot.
// The other comes when a node that has just started has a long log, and has yet to apply any of it.
func isRoutine(arg any) bool {
	err, _ := arg.(error)
	return errors.Is(err, raft.ErrLogNotFound) || errors.Is(err, raft.ErrNothingNewToSnapshot)
}

func (r *raftLog) isDue(message string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := time.Since(r.logged[message]) > raftErrorInterval
	if due {
		r.logged[message] = time.Now()
	}
	return due
}
