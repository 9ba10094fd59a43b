package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cairn/codec"
	"cairn/codec/movewire"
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

// errCopiedTwice is normal while slots move.
var errCopiedTwice = hindrancef("some keys are on two of the source's shards. That ends with their slot's migration, or with redis-cli --cluster fix")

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
	defer func() {
		if !confirmed {
			m.unpause(context.WithoutCancel(ctx))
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
	if time.Since(began) >= trialPause {
		return hindrancef("the check took so long that the source's pause may have ended")
	}
	confirmed = true               // From here on the target may be open, so the source must stay paused.
	defer func() { m.fail(err) }() // The shards must find the move ended when they get through the gate.
	m.pauseReplicas(ctx)
	var confirmation movewire.Batch
	confirmation.Add(movewire.Header{Kind: movewire.Confirm})
	if err := m.target.broadcast(ctx, confirmation); err != nil {
		return fmt.Errorf("the source stays paused, but the target is not open: %w", err)
	}
	m.Notice(fmt.Sprintf("The source's writes are paused for %v, and the target has them all, in %d keys.", m.Pause, keys))
	return m.openTarget(ctx)
}

// openTarget is the last step. Deleting the move's records may take a while, and clients need not wait for it.
func (m *mover) openTarget(ctx context.Context) error {
	if _, err := m.target.open(ctx); err != nil {
		return fmt.Errorf("the source stays paused, but the target is not open: %w", err)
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

// pauseReplicas keeps a failover from bringing the source's writes back.
func (m *mover) pauseReplicas(ctx context.Context) {
	var pausing sync.WaitGroup
	for _, shard := range m.topology.Shards {
		for _, replica := range shard.Replicas {
			pausing.Go(func() {
				client := replica.Client()
				if err := errors.Join(pauseWrites(ctx, client, m.Pause), client.Close()); err != nil {
					m.Notice(fmt.Sprintf("The source's replica %s is not paused, and would take writes if it were promoted: %v", replica, err))
				}
			})
		}
	}
	pausing.Wait()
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
