package move

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

// allowedLag is how old an offset of the source may be, for having reached it to count as caught up.
const allowedLag = 2 * time.Second

// Status is how far a move has come.
type Status struct {
	// Copying of the source's Shards have yet to load their snapshots.
	Shards, Copying int
	// Of the source's Keys, so many are Copied.
	Keys, Copied int64
	// Restored counts the keys of all this run's snapshots, and Writes the commands of its streams.
	Restored, Writes int64
	// BehindBytes of the streams have yet to be applied.
	BehindBytes int64
	// CaughtUp says that every shard has applied what its primary had a moment ago.
	CaughtUp bool
	// Trouble is why something is being tried again, or nil.
	Trouble error
}

// measure asks every primary how far it is.
func (m *mover) measure(ctx context.Context) Status {
	status := Status{Restored: m.keys.Load(), Writes: m.writes.Load(), Trouble: m.target.trouble(), CaughtUp: true}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, s := range m.shards {
		asking.Go(func() {
			var info nodeInfo
			var err error
			if client := s.view().client; client != nil {
				info, err = askInfo(ctx, client)
			}
			mu.Lock()
			defer mu.Unlock()
			status.include(s, info, err)
		})
	}
	asking.Wait()
	status.CaughtUp = status.CaughtUp && status.Trouble == nil
	return status
}

func (status *Status) include(s *shard, info nodeInfo, err error) {
	state := s.view()
	if err != nil {
		err = fmt.Errorf("the source: %w", err)
	}
	status.Trouble = cmp.Or(status.Trouble, state.trouble, err)
	if time.Since(s.lastAsked) > allowedLag {
		s.lastOffset = info.offset
	}
	status.CaughtUp = status.CaughtUp && state.follows(info) && state.offset >= s.lastOffset
	s.lastOffset, s.lastAsked = info.offset, time.Now()
	if state.retired {
		return
	}
	status.Shards++
	status.Keys += info.allKeys()
	if state.history.Partial || state.history.ID == "" {
		status.Copying++
		status.Copied += min(state.copied, info.allKeys())
	} else {
		status.Copied += info.allKeys()
		status.BehindBytes += max(0, info.offset-state.offset)
	}
}

// follows reports whether the shard's offset is one of a primary's own stream.
func (state shardState) follows(info nodeInfo) bool {
	return state.phase == streaming && !state.retired && !state.history.Partial && info.isPrimary && state.history.ID == info.ID
}
