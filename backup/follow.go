package backup

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// idleInterval is how often a step without any log extends the covered time.
	idleInterval = 10 * time.Second
	// stopGrace is how long the last step may take.
	stopGrace     = 5 * time.Second
	maxRetryDelay = 10 * time.Second
)

// Follow is Run, and then ships the log at each interval until stop ends. Once
// the first backup has worked, it outlasts failures of the server and of the destination.
func (j Job) Follow(stop context.Context, interval time.Duration, observer Observer) error {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(stop))
	defer cancel(nil)
	defer context.AfterFunc(stop, func() {
		sleep(ctx, stopGrace)
		cancel(context.Cause(stop))
	})()
	var delay time.Duration // It stays 0 until a backup has worked.
	for {
		s := j.newSession(ctx, observer)
		err := s.catchUp(ctx)
		if err == nil {
			j.Full, delay = false, min(interval, time.Second)
			err = s.follow(ctx, stop, interval)
		}
		s.source.close()
		switch {
		case err == nil || delay == 0 || errors.Is(err, ErrConflict) || errors.Is(err, ErrUnrelated):
			return err
		case stop.Err() != nil:
			observer.Warn(fmt.Sprintf("stopping without a last step: %v", err))
			return nil
		}
		observer.Warn(fmt.Sprintf("%v; trying again in %v", err, delay))
		sleep(stop, delay)
		delay = min(2*delay, maxRetryDelay)
	}
}

func (s *session) follow(ctx, stop context.Context, interval time.Duration) error {
	s.pruneOrWarn(ctx)
	for stopping := false; !stopping; {
		sleep(stop, interval)
		stopping = stop.Err() != nil
		now, err := s.source.status(ctx, "STATUS")
		if err != nil {
			return err
		}
		switch end := s.repository.head.Chain.End; {
		case !stopping && s.chainIsLong(now):
			if err = s.beginChain(ctx, nil); err == nil {
				s.pruneOrWarn(ctx)
			}
		case stopping || now.Place.Position > end.Position || now.Place.Time-end.Time >= Time(idleInterval.Milliseconds()):
			err = s.addLog(ctx, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pruneOrWarn keeps trouble with old backups from holding up new ones.
func (s *session) pruneOrWarn(ctx context.Context) {
	if err := s.repository.prune(ctx, s.Keep); err != nil {
		s.observer.Warn(err.Error())
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
