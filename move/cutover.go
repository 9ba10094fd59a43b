package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cairn/codec"
	"cairn/codec/movewire"
	"cairn/remote"
)

const (
	// trialPause is how long the source stays paused if the tool dies during an attempt.
	trialPause = 30 * time.Second
	// pauseTimeout is short, since a node in the midst of a MIGRATE to one that is paused does not answer.
	pauseTimeout = time.Second
	// catchUpTimeout is how long writers may be held up by an attempt that then fails.
	catchUpTimeout = 5 * time.Second
	// Each failed attempt doubles the wait for the next, up to the longest.
	firstBackoff, longestBackoff = 250 * time.Millisecond, 30 * time.Second
)

// cutover is the state of the attempts to finish.
type cutover struct {
	done    bool
	next    time.Time
	backoff time.Duration
	// told is the last hindrance that the user has heard of.
	told string
}

// hindrance is why an attempt has failed, after which the move goes on.
type hindrance struct{ error }

func hindrancef(format string, args ...any) error { return hindrance{fmt.Errorf(format, args...)} }

// ErrLeftPaused ends a move in the midst of its cutover.
var ErrLeftPaused = errors.New("the source stays paused, but the target is not open")

// errCopiedTwice is normal while slots move.
var errCopiedTwice = hindrancef("some keys are on two of the source's shards. That ends with their slot's migration, or with redis-cli --cluster fix")

var errSourceChanged = hindrancef("a node of the source has failed over or restarted during the check")

// tryCutover pauses the source's writes, and opens the target if that then has them all. Otherwise it lets the writes go on.
func (m *mover) tryCutover(ctx context.Context) error {
	c := &m.cutover
	if time.Now().Before(c.next) {
		return nil
	}
	// A pause would call off an atomic slot migration, so this is looked at beforehand too.
	states, err := m.target.states(ctx)
	if err == nil && states.hidden() > 0 {
		err = errCopiedTwice
	} else if err == nil {
		err = m.cutOver(ctx)
		c.backoff = min(max(firstBackoff, 2*c.backoff), longestBackoff)
		c.next = time.Now().Add(c.backoff)
	}
	if _, is := errors.AsType[hindrance](err); !is || ctx.Err() != nil {
		return err
	}
	if err.Error() != c.told {
		c.told = err.Error()
		m.Notice("The cutover has to wait, and the source takes writes meanwhile: " + c.told)
	}
	return nil
}

func (m *mover) cutOver(ctx context.Context) (err error) {
	confirmed, began := false, time.Now()
	var pausedReplicas []remote.Server
	defer func() {
		if !confirmed {
			m.unpause(context.WithoutCancel(ctx))
			m.eachReplica(pausedReplicas, func(_ remote.Server, client *redis.Client) {
				_ = client.WithTimeout(pauseTimeout).ClientUnpause(context.WithoutCancel(ctx)).Err() // The next attempt pauses it again.
			})
		}
	}()
	if err := m.pause(ctx, trialPause); err != nil {
		return err
	}
	censuses, err := m.takeCensuses(ctx)
	if err != nil {
		return err
	}
	if err := m.awaitOffsets(ctx, censuses); err != nil {
		return err
	}
	defer m.gate.Unlock()
	keys, err := m.verify(ctx, censuses)
	if err != nil {
		return err
	}
	if err := m.pause(ctx, m.Pause); err != nil {
		return err
	}
	for _, shard := range m.topology.Shards {
		pausedReplicas = append(pausedReplicas, shard.Replicas...)
	}
	if err := cmp.Or(m.pauseReplicas(ctx, pausedReplicas), m.requireUnchanged(ctx, censuses)); err != nil {
		return err
	}
	if time.Since(began) >= trialPause {
		return hindrancef("the check took so long that the source's pause may have ended")
	}
	confirmed = true               // From here on the target may be open, so the source must stay paused.
	defer func() { m.fail(err) }() // The shards must find the move ended when they get through the gate.
	var confirmation movewire.Batch
	confirmation.Add(movewire.Header{Kind: movewire.Confirm})
	if err := m.target.broadcast(ctx, confirmation); err != nil {
		return fmt.Errorf("%w: %w", ErrLeftPaused, err)
	}
	m.Notice(fmt.Sprintf("The source's writes are paused for %v, and the target has them all, in %d keys.", m.Pause, keys))
	return m.openTarget(ctx)
}

// openTarget is the last step. Deleting the move's records may take a while, and clients need not wait for it.
func (m *mover) openTarget(ctx context.Context) error {
	if _, err := m.target.open(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrLeftPaused, err)
	}
	m.cutover.done = true
	m.Notice("Finished. The target takes writes: point the clients at it, and stop the source before its pause ends.")
	if err := m.target.end(ctx); err != nil {
		m.Notice("Some records of the move are left in the target, where they only take space: " + err.Error())
	}
	return nil
}

// eachPrimary calls do for all of the source's primaries at once. Its error is a hindrance.
func (m *mover) eachPrimary(do func(*shard, *redis.Client) error) error {
	var group errgroup.Group
	for _, s := range m.shards {
		group.Go(func() error {
			state := s.view()
			if err := do(s, state.client); err != nil {
				return hindrancef("%s: %w", state.primary.Primary, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func pauseWrites(ctx context.Context, client *redis.Client, duration time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	if err := client.WithTimeout(pauseTimeout).Do(ctx, "CLIENT", "PAUSE", duration.Milliseconds(), "WRITE").Err(); err != nil {
		return fmt.Errorf("CLIENT PAUSE: %w", err)
	}
	return nil
}

func (m *mover) pause(ctx context.Context, duration time.Duration) error {
	return m.eachPrimary(func(_ *shard, client *redis.Client) error { return pauseWrites(ctx, client, duration) })
}

func (m *mover) eachReplica(replicas []remote.Server, do func(remote.Server, *redis.Client)) {
	var tasks sync.WaitGroup
	for _, replica := range replicas {
		tasks.Go(func() {
			client := replica.Client()
			do(replica, client)
			_ = client.Close() // Nothing is left to send.
		})
	}
	tasks.Wait()
}

// pauseReplicas keeps a failover from bringing the source's writes back. It fails if there has been one.
func (m *mover) pauseReplicas(ctx context.Context, replicas []remote.Server) error {
	var promoted atomic.Bool
	m.eachReplica(replicas, func(replica remote.Server, client *redis.Client) {
		if err := pauseWrites(ctx, client, m.Pause); err != nil {
			m.Notice(fmt.Sprintf("The source's replica %s is not paused, and would take writes if it were promoted: %v", replica, err))
		} else if info, err := askInfo(ctx, client); err != nil || info.isPrimary {
			promoted.Store(true)
		}
	})
	if promoted.Load() {
		return errSourceChanged
	}
	return nil
}

// requireUnchanged makes sure that no primary has restarted or lost its place since its census, and so has dodged the pause.
func (m *mover) requireUnchanged(ctx context.Context, earlier map[*shard]census) error {
	censuses, err := m.takeCensuses(ctx)
	for s, now := range censuses {
		if was := earlier[s]; err == nil && (!now.isPrimary || now.Run != was.Run || now.ID != was.ID || !slices.Equal(now.ownSlots, was.ownSlots)) {
			return errSourceChanged
		}
	}
	return err
}

func (m *mover) unpause(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, trialPause)
	defer cancel()
	err := m.eachPrimary(func(_ *shard, client *redis.Client) error {
		return client.WithTimeout(trialPause).ClientUnpause(ctx).Err()
	})
	if err != nil {
		m.Notice("A node of the source may still be paused: CLIENT UNPAUSE: " + err.Error())
	}
}

// takeCensuses needs the source to be paused. It makes sure that the shards are all of the source.
func (m *mover) takeCensuses(ctx context.Context) (map[*shard]census, error) {
	censuses := map[*shard]census{}
	var mu sync.Mutex
	err := m.eachPrimary(func(s *shard, client *redis.Client) error {
		taken, err := takeCensus(ctx, client, m.topology.IsCluster)
		mu.Lock()
		defer mu.Unlock()
		censuses[s] = taken
		return err
	})
	if err != nil || !m.topology.IsCluster {
		return censuses, err
	}
	claims := make([]int, codec.Slots)
	for s, taken := range censuses {
		for _, slot := range taken.ownSlots {
			claims[slot]++
		}
		if slices.ContainsFunc(taken.owners, func(node string) bool { return m.liveShard(func(s *shard) bool { return s.node == node }) == nil }) {
			return nil, hindrancef("%s knows of a primary that is not yet followed", s.view().primary.Primary)
		}
		if strays := taken.allKeys() - taken.servedKeys; strays > 0 {
			return nil, hindrancef("%s has %d keys in slots that it does not serve. That ends with their migration, or with redis-cli --cluster fix",
				s.view().primary.Primary, strays)
		}
	}
	if slices.ContainsFunc(claims, func(claims int) bool { return claims != 1 }) {
		return nil, hindrancef("the source's nodes do not agree on who has which slot")
	}
	return censuses, nil
}

// awaitOffsets returns nil once the lanes have been given every write. The gate is then locked.
func (m *mover) awaitOffsets(ctx context.Context, censuses map[*shard]census) error {
	const pollInterval = 2 * time.Millisecond
	reached := func() bool {
		for s, taken := range censuses {
			if state := s.view(); !state.follows(taken.nodeInfo) || state.offset < taken.offset {
				return false
			}
		}
		return true
	}
	for began := time.Now(); time.Since(began) < catchUpTimeout; {
		if m.gate.TryLock() {
			if reached() {
				return nil
			}
			m.gate.Unlock()
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return hindrancef("the target did not catch up within %v", catchUpTimeout)
}

// verify has the target itself say that it has everything, and returns how many keys that is.
func (m *mover) verify(ctx context.Context, censuses map[*shard]census) (keys int64, err error) {
	disputed, err := m.copyLibraries(ctx)
	if err != nil {
		return 0, hindrance{err}
	} else if disputed != "" {
		return 0, hindrancef("the source's shards have different code for the library %q. Load the right one on all of them", disputed)
	}
	states, err := m.target.states(ctx)
	if err != nil {
		return 0, err
	}
	for s, taken := range censuses {
		keys += taken.servedKeys
		for _, state := range states {
			if place := state.Places[s.id]; place.Offset < taken.offset || place.History != string(s.view().history.encode()) {
				return 0, errors.New("the target has lost writes that it had acknowledged: run the move again")
			}
		}
	}
	switch has := states.keys(); {
	case states.hidden() > 0:
		return 0, errCopiedTwice
	case has > keys || has < keys && m.LeaveOut == nil:
		return 0, hindrancef("the source serves %d keys, but the target has %d", keys, has)
	default:
		return has, nil
	}
}
