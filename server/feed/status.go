package feed

import (
	"context"
	"slices"
	"time"
)

// Status is the state of the feeds at one moment.
type Status struct {
	// End is where the commands end. Its ID is empty while none are kept.
	End          Place
	BacklogBytes int64
	Replicas     []Replica

	FullSyncs, Resumes, FailedResumes, SentBytes int64
}

// Replica describes one that is connected.
type Replica struct {
	Host string
	Port int64
	// Online is false until it has its snapshot.
	Online bool
	// Acked is the offset that it has applied, and Synced the one that its append-only file has.
	Acked, Synced int64
	Lag           time.Duration // Since it last spoke.
}

// Status reports the history, the replicas and the counters.
func (f *Feeds) Status() Status {
	s := Status{FullSyncs: f.fullSyncs.Load(), Resumes: f.resumes.Load(), FailedResumes: f.failedResumes.Load(), SentBytes: f.sentBytes.Load()}
	h := f.current()
	if h == nil {
		return s
	}
	start, end := h.backlog.Extent()
	s.End, s.BacklogBytes = Place{h.id, end}, end-start
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.links {
		if l.history == h {
			s.Replicas = append(s.Replicas, Replica{l.Host, l.Port, l.online, l.acked, l.synced, time.Since(l.heard)})
		}
	}
	return s
}

// ResetCounts is for CONFIG RESETSTAT.
func (f *Feeds) ResetCounts() {
	f.fullSyncs.Store(0)
	f.resumes.Store(0)
	f.failedResumes.Store(0)
	f.sentBytes.Store(0)
}

// Written is the place after the last transaction. It is the zero place while no commands are kept.
func (f *Feeds) Written() Place {
	if h := f.current(); h != nil {
		return Place{h.id, h.backlog.Written()}
	}
	return Place{}
}

// Holders counts the replicas that have applied what was written up to a place, or with synced have also synced it.
// The context ends when that may have changed.
func (f *Feeds) Holders(place Place, synced bool) (count int, unchanged context.Context) {
	h := f.current()
	if h != nil && h.id != place.ID { // It began later, so each of its snapshots has those writes.
		place.Offset = firstOffset
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.links {
		if l.online && l.Acknowledges && l.history == h && l.acked >= place.Offset && (!synced || l.synced >= place.Offset) {
			count++
		}
	}
	if f.untilAck == nil {
		f.untilAck, f.noteAck = context.WithCancel(context.Background())
	}
	return count, f.untilAck
}

// AskForAcks has the replicas acknowledge at once, when they have applied the commands so far.
func (f *Feeds) AskForAcks() {
	if h := f.current(); h != nil {
		h.backlog.Say("REPLCONF", "GETACK", "*")
	}
}

// Drain returns once the replicas that are online have every command, or ctx has ended.
func (f *Feeds) Drain(ctx context.Context) error {
	end := f.Status().End
	f.AskForAcks()
	isBehind := func(l *link) bool {
		return l.online && (l.sent < end.Offset || l.Acknowledges && l.acked < end.Offset)
	}
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		f.mu.Lock()
		behind := slices.ContainsFunc(f.links, isBehind)
		f.mu.Unlock()
		if !behind {
			return nil
		}
	}
	return ctx.Err()
}
