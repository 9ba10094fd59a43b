// Package move copies a running Redis or Valkey, or a whole cluster of them, into a cairn or a cluster of cairns.
//
// It follows each shard of the source with PSYNC, and sends each command to the target's node for its slot.
// That node replays it on that shard's own copy of the key, so no order between the shards' streams is assumed.
// All that must outlast the tool is stored in the target, with the data. docs/design.md gives the reasons.
package move

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"cairn/codec/movewire"
	"cairn/dump/obstacle"
	"cairn/remote"
	"cairn/server/command"
	"cairn/server/commands"
)

const (
	// roundInterval is how often the source's topology and offsets are looked at.
	roundInterval = 250 * time.Millisecond
	// askTimeout is how long a server may take over a question, before another is asked or the round goes on.
	askTimeout = 3 * time.Second
	retryDelay = 200 * time.Millisecond
)

// Options configures Run. Its functions may be called from any goroutine, also at once.
type Options struct {
	Source, Target remote.Server
	// Replace deletes whatever the target has, an unfinished move too.
	Replace bool
	// AcceptLoss copies a shard anew even if it no longer knows the history that was copied so far.
	AcceptLoss bool
	// LeaveOut, if set, is told of what cairn cannot hold, which otherwise ends the move.
	LeaveOut obstacle.Listener
	// SpoolDir takes what has been received but not yet applied.
	SpoolDir string
	// Finish is closed to ask for the cutover.
	Finish <-chan struct{}
	// Pause is how long the source refuses writes after the cutover.
	Pause time.Duration
	// Report is called a few times a second, and Notice when something has happened.
	Report func(Status)
	Notice func(text string)
}

// mover is one run of the tool.
type mover struct {
	Options
	table  *command.Table
	source finder
	target *target
	// fail ends the run with an error.
	fail  context.CancelCauseFunc
	tasks sync.WaitGroup

	// Only the goroutine of Run uses these.
	shards    map[movewire.Shard]*shard
	topology  remote.Topology
	libraries libraries
	cutover   cutover

	// gate is shared by all who send the source's data to the target. The cutover takes it.
	gate             sync.RWMutex
	librariesChanged atomic.Bool
	keys, writes     atomic.Int64
}

// Run moves until the cutover is done, an error cannot be outlasted, or ctx ends. Another Run then goes on from there.
// It returns nil only once the source is paused, and the target has all its writes and takes new ones.
func Run(ctx context.Context, options Options) error {
	m := &mover{Options: options, table: commands.NewTable(commands.Parts{}), source: finder{given: options.Source}, shards: map[movewire.Shard]*shard{}}
	ctx, m.fail = context.WithCancelCause(ctx)
	m.fail(m.run(ctx))
	m.tasks.Wait()
	for _, s := range m.shards {
		s.update(func(*shardState) { s.disconnect() })
	}
	if m.target != nil {
		m.target.close()
	}
	if m.cutover.done {
		return nil
	}
	return context.Cause(ctx)
}

func (m *mover) run(ctx context.Context) (err error) {
	primaries, err := m.findSource(ctx)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if m.target, err = findTarget(ctx, m.Target); err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	m.tasks.Go(func() { m.target.watch(ctx) })
	if err := m.begin(ctx, primaries); err != nil || m.cutover.done {
		return err
	}
	for _, lane := range m.target.lanes {
		lane.leftOut = m.LeaveOut
		m.tasks.Go(func() { m.fail(lane.keepSending(ctx)) })
	}
	for _, s := range m.shards {
		m.tasks.Go(func() { s.run(ctx) })
	}
	m.librariesChanged.Store(true)
	for err == nil && !m.cutover.done {
		if err = m.round(ctx); err == nil {
			err = sleep(ctx, roundInterval)
		}
	}
	return err
}

// round follows the source's changes of shape, reports, and cuts over if that is due.
func (m *mover) round(ctx context.Context) error {
	trouble := m.followTopology(ctx)
	status := m.measure(ctx)
	if trouble != nil {
		status.CaughtUp, status.Trouble = false, trouble
	}
	if status.Trouble != nil {
		m.source.distrust()
	}
	if status.CaughtUp && m.librariesChanged.Swap(false) {
		if _, err := m.copyLibraries(ctx); err != nil {
			m.librariesChanged.Store(true)
			status.CaughtUp, status.Trouble = false, err
		}
	}
	m.Report(status)
	select {
	case <-m.Finish:
		if status.CaughtUp {
			return m.tryCutover(ctx)
		}
	default:
	}
	return nil
}

// Abandon ends an unfinished move, and opens its target for writes with whatever it has.
// It returns how many keys that has a second copy of, under names that begin "cairn-move:".
func Abandon(ctx context.Context, server remote.Server) (hidden int64, err error) {
	t, err := findTarget(ctx, server)
	if err != nil {
		return 0, err
	}
	defer t.close()
	states, err := t.states(ctx)
	if err != nil {
		return 0, err
	}
	if !states.underWay() {
		return 0, errors.New("no move into this target is under way")
	}
	return states.hidden(), t.end(ctx)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
