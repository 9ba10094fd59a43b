package compare

import (
	"container/heap"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// minLooks is how often a difference must be seen in a row. It matters for a large key, whose every look is long.
	minLooks = 3
	// A worker takes no new task while its suspects take more than maxSuspectBytes.
	maxSuspectBytes = 3 << 20
	suspectBytes    = 160
	minRecheckPause = time.Millisecond
)

// suspect is a task that has not looked equal yet.
type suspect struct {
	task
	firstSeen, due time.Time
	looks          int
	// evidence is a hash of the last difference. It has been the same in sameLooks looks, the first of which ended at since.
	evidence  uint64
	sameLooks int
	since     time.Time
	// lasted is for how long that difference is known to have stayed.
	lasted time.Duration
}

// judge decides what follows from the look that a lane has ended.
func (w *worker) judge(l *lane) {
	found, isDifference := errors.AsType[difference](l.outcome)
	switch {
	case l.outcome == nil && l.suspect != nil:
		w.lag.noteMended(l.suspect.lasted)
	case l.outcome == nil:
	case !isDifference:
		w.report.add(Finding{NotCompared, w.subject(l.task), l.outcome.Error()})
	default:
		w.judgeDifference(l, found)
	}
}

func (w *worker) judgeDifference(l *lane, found difference) {
	now, s := time.Now(), l.suspect
	if s == nil {
		s = &suspect{task: l.task, firstSeen: now}
	}
	if evidence := xxh3.HashString(string(found)); evidence != s.evidence || found == errChanged {
		s.evidence, s.sameLooks, s.since = evidence, 0, now
	}
	s.looks++
	s.sameLooks++
	s.lasted = max(0, l.began.Sub(s.since))

	isSteady := s.sameLooks >= minLooks && s.lasted >= w.Settle
	mayBeLag := l.caughtUpTo.Before(s.since) || s.lasted < 2*w.lag.longestMended()
	isOutOfTime := s.looks >= 2*minLooks && now.Sub(s.firstSeen) >= max(w.Patience, 2*w.Settle)
	switch {
	case isSteady && !mayBeLag:
		w.report.add(Finding{Differs, w.subject(s.task), string(found)})
	case isOutOfTime && isSteady:
		w.report.add(Finding{Unsettled, w.subject(s.task), "one side may still be catching up; last seen: " + string(found)})
	case isOutOfTime:
		w.report.add(Finding{Unsettled, w.subject(s.task), "it keeps changing; last seen: " + string(found)})
	default:
		// Most suspects are equal a moment later, so the first pauses are short.
		s.due = now.Add(max(min(now.Sub(s.firstSeen), w.Settle/2), w.Settle/32, minRecheckPause))
		heap.Push(&w.suspects, s)
	}
}

func (d *database) subject(t task) string {
	if t.kind == library {
		return fmt.Sprintf("library %q", t.name)
	}
	return fmt.Sprintf("db %d key %q", d.number, t.name)
}

// suspects is a heap of those that await their next look, the soonest first.
type suspects struct {
	waiting []*suspect
	bytes   int
}

func (s *suspects) Len() int           { return len(s.waiting) }
func (s *suspects) Less(i, j int) bool { return s.waiting[i].due.Before(s.waiting[j].due) }
func (s *suspects) Swap(i, j int)      { s.waiting[i], s.waiting[j] = s.waiting[j], s.waiting[i] }

func (s *suspects) Push(item any) {
	added := item.(*suspect)
	s.waiting = append(s.waiting, added)
	s.bytes += suspectBytes + len(added.name)
}

func (s *suspects) Pop() any {
	last := len(s.waiting) - 1
	taken := s.waiting[last]
	s.waiting = slices.Delete(s.waiting, last, last+1)
	s.bytes -= suspectBytes + len(taken.name)
	return taken
}

func (s *suspects) isFull() bool { return s.bytes > maxSuspectBytes }

// takeDue returns nil if none is due.
func (s *suspects) takeDue(now time.Time) *suspect {
	if s.Len() == 0 || s.waiting[0].due.After(now) {
		return nil
	}
	return heap.Pop(s).(*suspect)
}

// nextDue never fires if there are no suspects.
func (s *suspects) nextDue() <-chan time.Time {
	if s.Len() == 0 {
		return nil
	}
	return time.After(time.Until(s.waiting[0].due))
}
