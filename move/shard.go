package move

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"cairn/codec/movewire"
	"cairn/remote"
	"cairn/replication/psync"
)

const (
	// spoolBytes of a shard's snapshot and commands may wait on disk. Past that, the source has to keep them.
	spoolBytes = 16 << 30
	// silenceTimeout is Redis's default repl-timeout.
	silenceTimeout = time.Minute
	// snapshotRetryDelay follows a snapshot that has failed, since each costs the source a fork.
	snapshotRetryDelay = time.Second
)

// phase is what a shard is doing.
type phase uint8

const (
	connecting phase = iota
	copying
	streaming
	// gone is a retired shard whose keys have been dropped.
	gone
)

// shard follows one shard of the source, through its failovers.
type shard struct {
	*mover
	id movewire.Shard
	// feed belongs to the goroutine of run.
	feed     feed
	progress psync.Progress
	// vouched is the offset up to which the primary may count the tool as a replica that has its writes.
	vouched atomic.Int64

	// These belong to the goroutine of Run.
	node string
	// lastOffset is the primary's offset in the round before, when it was last asked.
	lastOffset int64
	lastAsked  time.Time

	mu    sync.Mutex
	state shardState
	conn  net.Conn
}

// shardState is what the shard's goroutine and that of Run share.
type shardState struct {
	// primary is the node to follow, and client asks it questions. That is nil until one is assigned.
	primary remote.Shard
	client  *redis.Client
	retired bool

	phase   phase
	trouble error
	history history
	// offset is how far the stream has been given to the lanes, and copied how many keys of the snapshot have.
	offset, copied int64
}

func (m *mover) newShard(id movewire.Shard) *shard {
	s := &shard{mover: m, id: id}
	s.feed = feed{shard: s, batches: make([]movewire.Batch, len(m.target.lanes)), ahead: map[int]lanePlace{}}
	return s
}

// resume takes the shard's places from the target. The stream is asked for from the one that is furthest back.
func (s *shard) resume(states nodeStates) error {
	f, partial := &s.feed, false
	f.hasKeys = true
	for i, state := range states {
		place, found := state.Places[s.id]
		if !found {
			partial = true
			continue
		}
		past, err := parseHistory(place.History)
		if err != nil {
			return err
		}
		if len(f.ahead) == 0 || place.Offset < f.offset {
			f.history, f.offset, f.db = past, place.Offset, place.DB
		}
		f.ahead[i], partial = lanePlace{psync.Position{ID: past.ID, Offset: place.Offset}, place.DB}, partial || past.Partial
	}
	f.history.Partial, s.node = partial, f.history.Node
	f.publish()
	return nil
}

func (s *shard) view() shardState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *shard) update(change func(*shardState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// assign names the node to follow.
func (s *shard) assign(primary remote.Shard) {
	s.node = primary.ID
	s.update(func(state *shardState) {
		if state.client == nil || state.primary.ID != primary.ID || state.primary.Primary.Address != primary.Primary.Address {
			s.disconnect()
			state.client = primary.Primary.Client()
		}
		state.primary = primary
	})
}

// retire has the shard's keys dropped, since it is no longer part of the source.
func (s *shard) retire() {
	s.update(func(state *shardState) {
		s.disconnect()
		state.retired = true
	})
}

// disconnect needs s.mu. What has been received is still applied, so that the next primary has less to send.
func (s *shard) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close() // The follower notices.
	}
	if s.state.client != nil {
		_ = s.state.client.Close() // Nothing is left to send.
	}
	s.conn, s.state.client = nil, nil
}

// run follows until ctx ends, the shard is gone, or the move fails.
func (s *shard) run(ctx context.Context) {
	s.feed.ctx = ctx
	for {
		var err error
		if state := s.view(); state.retired {
			if err = s.feed.forget(); err == nil {
				s.update(func(state *shardState) { state.phase = gone })
				return
			}
		} else if state.client != nil {
			if err = s.follow(ctx, state); err != nil {
				err = fmt.Errorf("the source's node %s: %w", state.primary.Primary, err)
			}
		}
		if _, passing := errors.AsType[psync.LinkError](err); err != nil && !passing || errors.Is(err, psync.ErrForbidden) {
			s.fail(err)
		}
		delay := retryDelay
		if s.view().phase == copying {
			delay = snapshotRetryDelay
		}
		s.update(func(state *shardState) { state.phase, state.trouble = connecting, err })
		if sleep(ctx, delay) != nil {
			return
		}
	}
}

var errForgotten = errors.New("it no longer has the history that was copied, so it may have lost data in a restart. " +
	"To copy what it has now, run again with --accept-loss. To keep what the target has, use --abandon")

func (s *shard) follow(ctx context.Context, assigned shardState) error {
	f := &s.feed
	info, err := askInfo(ctx, assigned.client)
	switch {
	case err != nil:
		return psync.LinkError{Err: err}
	case !info.isPrimary:
		return psync.LinkError{Err: errors.New("it is no longer a primary")}
	case f.history.ID != "" && !info.knows(f.history) && len(assigned.primary.Slots) > 0 && !s.AcceptLoss:
		return errForgotten
	}
	conn, err := s.dial(ctx, assigned)
	if err != nil {
		return psync.LinkError{Err: err}
	}
	f.node, f.run = assigned.primary.ID, info.Run
	options := psync.Options{
		Vouched: &s.vouched, WriteTimeout: silenceTimeout, Progress: &s.progress,
		SpoolDir: s.SpoolDir, SpoolBytes: func() int64 { return spoolBytes },
		Report: func(reported psync.Phase) {
			phases := [...]phase{psync.Loading: copying, psync.Streaming: streaming, psync.Draining: connecting}
			s.update(func(state *shardState) { state.phase, state.trouble = phases[reported], nil })
		},
	}
	if !f.history.Partial {
		options.From = psync.Position{ID: f.history.ID, Offset: f.offset}
		for _, place := range f.ahead {
			options.Ahead = append(options.Ahead, place.Position)
		}
	}
	return psync.Follow(ctx, conn, patientReader{conn}, f, options)
}

// dial connects to the assigned primary, unless another has been assigned meanwhile.
func (s *shard) dial(ctx context.Context, assigned shardState) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	conn, err := assigned.primary.Primary.Dial(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn = conn; s.state.client != assigned.client {
		return nil, errors.Join(errors.New("it has been replaced"), conn.Close())
	}
	return conn, nil
}

// patientReader fails once the primary has been silent for too long.
type patientReader struct{ net.Conn }

func (r patientReader) Read(b []byte) (int, error) {
	if err := r.SetReadDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return 0, err
	}
	return r.Conn.Read(b)
}
