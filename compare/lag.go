package compare

import (
	"context"
	"strconv"
	"sync"
	"time"
)

const offsetInterval = 100 * time.Millisecond

// lag knows how far one side may be behind the other, in two ways.
//
// If one replicates the other, or both a third, their offsets tell exactly. Whatever else copies the data shows only
// in its effect: a difference that was mended after some time means that others may be as late.
type lag struct {
	mu sync.Mutex
	// isReplicating says that both sides are on one stream of writes. Each then has all that either had at caughtUp.
	isReplicating bool
	caughtUp      time.Time
	// caughtUp advances to goalTime when both have reached goalOffset.
	goalTime   time.Time
	goalOffset int64
	longest    time.Duration
}

// watchLag keeps reading the offsets until ctx ends, if the sides replicate.
func watchLag(ctx context.Context, sides [2]*side) *lag {
	l := &lag{}
	if sides[sideA].lastTopology().IsCluster || sides[sideB].lastTopology().IsCluster {
		return l
	}
	if l.readOffsets(ctx, sides) {
		go func() {
			for ctx.Err() == nil && l.readOffsets(ctx, sides) {
				time.Sleep(offsetInterval)
			}
		}()
	}
	return l
}

// readOffsets reports whether the sides still replicate.
func (l *lag) readOffsets(ctx context.Context, sides [2]*side) bool {
	began := time.Now()
	a, errA := readInfo(ctx, sides[sideA].firstClient(), "replication")
	b, errB := readInfo(ctx, sides[sideB].firstClient(), "replication")
	l.mu.Lock()
	defer l.mu.Unlock()
	if errA != nil || errB != nil { // What was known stays true.
		return l.isReplicating
	}
	offsetA, offsetB, isShared := sharedStream(a, b)
	l.isReplicating = isShared && (a["role"] == "slave" || b["role"] == "slave")
	if min(offsetA, offsetB) >= l.goalOffset {
		l.caughtUp, l.goalTime, l.goalOffset = l.goalTime, began, max(offsetA, offsetB)
	}
	return l.isReplicating
}

// streamFields name the id of a stream of writes, and how far the server is in it. cairn has its own stream, and
// also that of a Redis which it follows or feeds.
var streamFields = []struct{ id, offset string }{
	{"master_replid", "master_repl_offset"}, {"redis_replid", "slave_repl_offset"}, {"redis_feed_replid", "redis_feed_offset"},
}

// sharedStream returns how far two servers are in a stream that both are on.
func sharedStream(a, b info) (offsetA, offsetB int64, isShared bool) {
	for _, ofA := range streamFields {
		for _, ofB := range streamFields {
			offsetA, errA := strconv.ParseInt(a[ofA.offset], 10, 64)
			offsetB, errB := strconv.ParseInt(b[ofB.offset], 10, 64)
			if a[ofA.id] != "" && a[ofA.id] == b[ofB.id] && errA == nil && errB == nil {
				return offsetA, offsetB, true
			}
		}
	}
	return 0, 0, false
}

// caughtUpTo returns a time such that no write from before it is still on its way by replication.
func (l *lag) caughtUpTo() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isReplicating {
		return time.Now()
	}
	return l.caughtUp
}

// noteMended records that a difference went away after it had lasted that long.
func (l *lag) noteMended(lasted time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longest = max(l.longest, lasted)
}

// longestMended is 0 if the offsets tell better.
func (l *lag) longestMended() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isReplicating {
		return 0
	}
	return l.longest
}
