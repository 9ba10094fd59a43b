package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A chain that passes these gets a new base, so that a restore stays quick and
// old log can be pruned.
const (
	maxChainSteps    = 20_000
	minChainLogBytes = 64 << 20
	maxLogPerData    = 2
)

// ErrUnrelated is returned for a destination that holds the backups of other data.
var ErrUnrelated = errors.New("holds the backups of another server: choose a new destination")

// Job is a backup to take.
type Job struct {
	Server Server
	To     Destination
	// Full takes a new base that reuses nothing.
	Full bool
	Keep Retention
}

// session is a job on one connection.
type session struct {
	Job
	observer   Observer
	source     *source
	repository *Repository
}

// Run brings the destination up to the server's present state.
func (j Job) Run(ctx context.Context, observer Observer) error {
	s := j.newSession(ctx, observer)
	defer s.source.close()
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	return s.repository.prune(ctx, j.Keep)
}

func (j Job) newSession(ctx context.Context, observer Observer) *session {
	return &session{Job: j, observer: observer, source: connect(ctx, j.Server)}
}

// catchUp takes the first steps, and leaves the log open where they end.
func (s *session) catchUp(ctx context.Context) error {
	now, err := s.source.status(ctx, "STATUS")
	if err != nil {
		return err
	}
	if s.repository, err = openOrCreate(ctx, s.To, s.observer); err != nil {
		return err
	}
	r := s.repository
	for _, damage := range r.Damage {
		s.observer.Warn(damage.Error())
	}
	if !r.isRelatedTo(strings.Fields(now.Histories)) {
		return fmt.Errorf("%s %w", s.To, ErrUnrelated)
	}
	if r.head == nil {
		return s.beginChain(ctx, ErrDamaged)
	}
	end := r.head.Chain.End
	if err = s.source.openLog(ctx, end); errors.Is(err, errNoLog) {
		return s.beginChain(ctx, err)
	} else if err != nil {
		return err
	}
	// Another backup may have gone past the first status.
	if now, err = s.source.status(ctx, "STATUS"); err != nil {
		return err
	}
	if s.Full || now.Place.Position-end.Position >= now.DataBytes || s.chainIsLong(now) {
		return s.beginChain(ctx, nil)
	}
	return s.addLog(ctx, now)
}

// isRelatedTo reports whether a server with these histories has, or was restored from, the repository's data.
func (r *Repository) isRelatedTo(histories []string) bool {
	return len(r.Chains) == 0 || slices.ContainsFunc(r.Chains, func(c Chain) bool {
		return slices.Contains(histories, c.Start.History) || slices.Contains(histories, c.End.History)
	})
}

func (s *session) chainIsLong(now status) bool {
	c := s.repository.head.Chain
	age := time.Duration(now.Place.Time-c.Start.Time) * time.Millisecond
	return c.Last-c.First >= maxChainSteps ||
		now.Place.Position-c.Start.Position > max(maxLogPerData*now.DataBytes, minChainLogBytes) ||
		s.Keep.Age > 0 && age > s.Keep.Age
}

// beginChain takes a new base. Unless there is a cause for a gap, the open log
// first takes the old chain up to it.
func (s *session) beginChain(ctx context.Context, gap error) error {
	base, err := s.source.status(ctx, "BASE")
	if err == nil && gap == nil {
		err = s.addLog(ctx, base)
	}
	if err != nil {
		return err
	}
	if chains := s.repository.Chains; gap != nil && len(chains) > 0 {
		s.observer.Warn(fmt.Sprintf("%v; times between %s and %s cannot be restored", gap, chains[len(chains)-1].End.Time, base.Place.Time))
	}
	if err := s.addBase(ctx, base); err != nil {
		return err
	}
	s.Full = false
	// What was written during the copy belongs to the backup too.
	now, err := s.source.status(ctx, "STATUS")
	if err != nil || now.Place.Position == base.Place.Position {
		return err
	}
	return s.addLog(ctx, now)
}
