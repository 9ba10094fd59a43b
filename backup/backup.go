package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cairn/remote"
	"cairn/storage"
)

// A chain that passes these gets a new base, so that a restore stays quick and
// old log can be pruned.
const (
	maxChainSteps    = 20_000
	minChainLogBytes = 64 << 20
	maxLogPerData    = 2
)

var (
	// ErrUnrelated is returned for a destination that holds the backups of other data.
	ErrUnrelated = errors.New("holds the backups of another server: choose a new destination")

	errBehind = errors.New("the server has yet to reach the end of the last backup, and may not be the one in use: " +
		"try again later, or take its older state with --full")
)

// Job is a backup to take.
type Job struct {
	Server remote.Server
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
	// log follows the log that the connection has open at the newest chain's end. Nil is none.
	log *storage.LogCheck
	// verifier remembers what it has found sound since the last base was begun.
	verifier *verifier
	survey   survey
	// chainIsBroken says that a survey has found that the newest chain cannot be restored to its end.
	chainIsBroken bool
	// pace is nil unless the session follows.
	pace         *pace
	hasPublished bool
	// successor is the history with which the server was seen to replace its log, or "".
	successor string
}

// Run brings the destination up to the server's present state.
func (j Job) Run(ctx context.Context, observer Observer) error {
	s := j.newSession(ctx, observer)
	defer s.source.close()
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	return s.prune(ctx)
}

func (j Job) newSession(ctx context.Context, observer Observer) *session {
	return &session{Job: j, observer: &serialObserver{observer: observer}, source: connect(ctx, j.Server)}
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
	s.verifier = newVerifier(r)
	for _, damage := range r.Damage {
		s.observer.Warn(damage.Error())
	}
	if !r.isRelatedTo(now) && !now.hasHistory(s.successor) {
		return fmt.Errorf("%s %w", s.To, ErrUnrelated)
	}
	if now.isOfFirstRelease() {
		s.observer.Warn("the server is too old to tell whether another node has taken over: upgrade it, or do not trust the times around a failover")
	}
	if r.head == nil {
		return s.beginChain(ctx, ErrDamaged)
	}
	if err = s.extendChain(ctx); !errors.Is(err, errNoLog) {
		return err
	}
	if latest, _ := r.latest(); !s.Full && latest.outdates(now) {
		return errBehind
	}
	return s.beginChain(ctx, err)
}

// extendChain adds the log since the last backup, and a base if one is due.
func (s *session) extendChain(ctx context.Context) error {
	if err := s.openLog(ctx, s.repository.head.Chain.End); err != nil {
		return err
	}
	if err := s.surveyChain(ctx); err != nil {
		return err
	}
	// Another backup may have gone past the first status.
	now, err := s.source.status(ctx, "STATUS")
	if err != nil {
		return err
	}
	if s.baseIsDue(now) || now.Place.Position-s.repository.head.Chain.End.Position >= now.DataBytes {
		return s.beginChain(ctx, nil)
	}
	return s.addLog(ctx, now, s.observer.Begin)
}

func (s *session) baseIsDue(now status) bool { return s.Full || s.chainIsBroken || s.chainIsLong(now) }

func (s *session) chainIsLong(now status) bool {
	c := s.repository.head.Chain
	age := time.Duration(now.Clock-c.Start.Time) * time.Millisecond
	return c.Last-c.First >= maxChainSteps ||
		now.Place.Position-c.Start.Position > max(maxLogPerData*now.DataBytes, minChainLogBytes) ||
		s.Keep.Age > 0 && age > s.Keep.Age
}

// beginChain takes a new base. Unless there is a cause for a gap, the open log
// takes the old chain past it, and does so too if the error is errNoBase.
func (s *session) beginChain(ctx context.Context, gap error) error {
	copier := s.newBaseCopier(gap == nil)
	if gap != nil {
		s.log = nil
	}
	m, err := copier.copySoundBase(ctx)
	if err != nil {
		return err
	}
	n := len(s.repository.Chains)
	if err := copier.publish(ctx, m); err != nil {
		return err
	}
	s.Full, s.chainIsBroken = false, false
	if gap != nil && n > 0 {
		s.observer.Warn(fmt.Sprintf("%v; times between %s and %s cannot be restored", gap, s.repository.Chains[n-1].End.Time, m.Chain.Start.Time))
	}
	if err := s.openLog(ctx, m.Chain.End); err != nil {
		return err
	}
	if _, err := s.source.text(ctx, "ENDBASE"); err != nil {
		return err
	}
	// What was written during the copy belongs to the backup too.
	now, err := s.source.status(ctx, "STATUS")
	if err != nil || now.Place.Position == m.Chain.End.Position && (!m.Chain.Covered().IsEmpty() || now.Covered < m.Chain.Start.Time) {
		return err
	}
	return s.addLog(ctx, now, s.observer.Begin)
}
