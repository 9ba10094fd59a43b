package replication

import (
	"context"
	"errors"
	"time"

	"cairn/storage"
)

// syncTime is the first guess at when what was just sent will have been synced.
const syncTime = time.Millisecond

// stream sends each group as soon as the operating system has it, so that the
// replica's sync runs beside the primary's.
func (n *Node) stream(ctx context.Context, f *feed, log *storage.LogReader) error {
	written := log.FollowWrites()
	beats := time.NewTimer(0)
	defer beats.Stop()
	report := syncReport{due: time.NewTimer(forever)}
	defer report.due.Stop()
	var records []byte
	for beat := true; ; {
		var err error
		if beat {
			if f.damaged && !n.hasLostData() {
				return errPrimaryMended
			}
			report.send(f, n.store.LogSynced(), 0)
			n.store.FlushLog()
			beats.Reset(n.settings.Load().Heartbeat)
			_ = f.out.sendHeartbeat(n.heartbeatFor(f)) // An error comes again.
		}
		if len(records) == 0 {
			if records, err = log.Next(); err != nil {
				n.noteUnfed(f, err)
				return err
			}
		}
		if part := records[:min(len(records), maxPayloadBytes)]; len(part) > 0 {
			if err := f.out.send(logKind, part); err != nil {
				return err
			}
			select {
			case <-beats.C:
				beat = true
			default:
				beat = false
			}
			records = records[len(part):]
			continue
		}
		report.send(f, n.store.LogSynced(), log.Position())
		if err := f.out.Flush(); err != nil {
			return err
		}
		select {
		case <-written:
			beat = false
		case <-report.due.C:
			beat = false
		case <-beats.C:
			beat = true
		case <-f.beatNow:
			beat = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (n *Node) heartbeatFor(f *feed) heartbeat {
	n.mu.Lock()
	defer n.mu.Unlock()
	settings := n.settings.Load()
	b := heartbeat{stamp: max(1, n.now()), lease: settings.Lease}
	if n.isInSync(f) {
		b.standing = inSync
	} else if n.term != nil && settings.Async {
		b.standing = noSet
	}
	return b
}

// isInSync needs n.mu.
func (n *Node) isInSync(f *feed) bool {
	if n.term == nil {
		return false
	}
	m := n.term.members[f.hello.ID]
	return m != nil && m.inSync()
}

// syncReport tells a replica how far the primary has synced. That goes with the next
// records while they keep coming, and so costs a write of its own only after the last.
type syncReport struct {
	told  storage.Position
	pause time.Duration
	due   *time.Timer
}

func (r *syncReport) send(f *feed, synced, sent storage.Position) {
	if !f.hello.WantsSynced {
		return
	}
	if synced > r.told {
		r.told, r.pause = synced, 0
		_ = f.out.sendNumbers(syncedKind, uint64(synced)) // An error comes again.
	}
	if r.told < sent {
		r.pause = min(max(2*r.pause, syncTime), time.Second)
		r.due.Reset(r.pause)
	}
}

// noteUnfed has a replica get a full sync next, since its log is damaged or gone.
func (n *Node) noteUnfed(f *feed, err error) {
	n.store.NoteDamage(err)
	n.mu.Lock()
	defer n.mu.Unlock()
	if errors.Is(err, storage.ErrLogDamaged) || errors.Is(err, storage.ErrLogTrimmed) && n.term != nil {
		n.unfed[f.hello.ID] = true
	}
}
