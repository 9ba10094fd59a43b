package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// idleInterval is how often a step without any log extends the covered time.
	idleInterval = 10 * time.Second
	// stopGrace is how long the last step may take.
	stopGrace     = 5 * time.Second
	maxRetryDelay = 10 * time.Second
	// baseRetryDelay is how long a server that has refused a base is not asked again.
	baseRetryDelay = 10 * time.Minute
	// The chain is surveyed once in so many intervals, and at least so often.
	intervalsPerSurvey = 600
	maxSurveyDelay     = time.Hour
)

// pace is when a following session ships the log.
type pace struct {
	interval time.Duration
	stop     <-chan struct{}
	// noBaseBefore is set when the server has refused one.
	noBaseBefore time.Time
}

// Follow is Run, and then ships the log at each interval until stop ends. Once
// its first step has worked, it outlasts failures of the server and of the destination.
func (j Job) Follow(stop context.Context, interval time.Duration, observer Observer) error {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(stop))
	defer cancel(nil)
	defer context.AfterFunc(stop, func() {
		sleep(ctx, stopGrace)
		cancel(context.Cause(stop))
	})()
	var delay time.Duration // It stays 0 until a step has worked.
	var successor string
	for {
		s, lastTry := j.newSession(ctx, observer), stop.Err() != nil
		s.pace, s.successor = &pace{interval: interval, stop: stop.Done()}, successor
		err := s.catchUp(ctx)
		// The new data may be the wrong primary's, so it does not push the old out at once.
		prune := err == nil && successor == ""
		if err = s.goOnWithoutBase(err); err == nil {
			delay, successor = min(interval, time.Second), ""
			err = s.follow(ctx, stop, prune)
		} else if delay == 0 && s.hasPublished {
			delay = min(interval, time.Second)
		}
		if errors.Is(err, errNoLog) && s.repository != nil {
			successor = cmp.Or(s.findSuccessor(ctx), successor)
		}
		j.Full = s.Full
		s.source.close()
		switch {
		case err == nil || delay == 0 || errors.Is(err, ErrConflict) || errors.Is(err, ErrUnrelated):
			return err
		case lastTry || ctx.Err() != nil:
			observer.Warn(fmt.Sprintf("stopping without a last step: %v", err))
			return nil
		}
		observer.Warn(fmt.Sprintf("%v; trying again in %v", err, delay))
		sleep(stop, delay)
		delay = min(2*delay, maxRetryDelay)
	}
}

// findSuccessor returns the server's history if a full sync has left it none in common with the backups, as
// one from a Redis does. Only the connection that was open before shows that it is still the same server.
func (s *session) findSuccessor(ctx context.Context) string {
	base, err := s.source.base(ctx) // STATUS fails once the open log has been replaced.
	if err != nil || s.repository.isRelatedTo(base) {
		return ""
	}
	return base.Place.History
}

func (s *session) follow(ctx, stop context.Context, prune bool) error {
	surveyed := time.Now()
	for stopping := false; !stopping; {
		if prune {
			if err := s.pruneOrWarn(ctx); err != nil {
				return err
			}
		}
		sleep(stop, s.pace.interval)
		stopping, prune = stop.Err() != nil, false
		if !stopping && !s.chainIsBroken && time.Since(surveyed) > min(intervalsPerSurvey*s.pace.interval, maxSurveyDelay) {
			if err := s.surveyChain(ctx); err != nil {
				return err
			}
			surveyed = time.Now()
		}
		now, err := s.source.status(ctx, "STATUS")
		switch {
		case err != nil:
		case !stopping && s.baseIsDue(now) && time.Now().After(s.pace.noBaseBefore):
			err = s.beginChain(ctx, nil)
			prune, err = err == nil, s.goOnWithoutBase(err)
		case stopping || s.stepIsDue(now):
			err = s.addLog(ctx, now, s.observer.Begin)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) stepIsDue(now status) bool {
	end := s.repository.head.Chain.End
	return now.Place.inLog() != end.inLog() || now.Covered-end.Time >= Time(idleInterval.Milliseconds())
}

// goOnWithoutBase takes a refused base for no failure, if the old chain can go on.
func (s *session) goOnWithoutBase(err error) error {
	if !errors.Is(err, errNoBase) || s.log == nil {
		return err
	}
	s.pace.noBaseBefore = time.Now().Add(baseRetryDelay)
	s.observer.Warn(fmt.Sprintf("%v; the log is still shipped", err))
	return nil
}

// pruneOrWarn keeps trouble with old backups from holding up new ones.
func (s *session) pruneOrWarn(ctx context.Context) error {
	err := s.prune(ctx)
	if errors.Is(err, errPruning) {
		s.observer.Warn(err.Error())
		return nil
	}
	return s.goOnWithoutBase(err)
}

// whileShipping runs long work, during which a following session goes on adding log
// steps. So the work may use only the copy of the repository that it is given.
func (s *session) whileShipping(ctx context.Context, work func(context.Context, *Repository) error) error {
	r := s.repository.clone()
	if s.pace == nil || s.log == nil {
		return work(ctx, r)
	}
	shipping, workCtx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	shipping.Go(func() error { return s.shipUntil(ctx, done) })
	err := work(workCtx, r)
	close(done)
	return cmp.Or(shipping.Wait(), err)
}

// shipUntil finishes a step that it has begun, which leaves the open log at the chain's end.
func (s *session) shipUntil(ctx context.Context, done <-chan struct{}) error {
	for stop := s.pace.stop; ; {
		select {
		case <-done:
			return nil
		case <-stop: // The work may outlast the time that is left.
			stop = nil
		case <-time.After(s.pace.interval):
		}
		now, err := s.source.status(ctx, "STATUS")
		if err == nil && s.stepIsDue(now) {
			err = s.addLog(ctx, now, unseen)
		}
		if err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
