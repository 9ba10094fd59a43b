package move

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"cairn/codec/movewire"
	"cairn/remote"
)

// watchInterval is how often the target is asked whether it has failed over.
const watchInterval = 500 * time.Millisecond

// target is the cairn, or the cluster of them, that is filled.
type target struct {
	finder    finder
	isCluster bool
	lanes     []*lane
	// laneOf gives each slot's index in lanes.
	laneOf []int
	// databases is how many every node has.
	databases int
}

func findTarget(ctx context.Context, server remote.Server) (*target, error) {
	t := &target{finder: finder{given: server}}
	topology, err := t.finder.find(ctx)
	if err != nil {
		return nil, err
	}
	t.isCluster, t.laneOf = topology.IsCluster, topology.Owners()
	session := rand.Text()
	for _, shard := range topology.Shards {
		if len(shard.Slots) > 0 {
			layout := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, shard.Slots)))
			t.lanes = append(t.lanes, newLane(shard.Primary, shard.Slots[0].First, layout, session))
		}
	}
	return t, nil
}

// watch points the lanes at their shards' new primaries, until ctx ends.
func (t *target) watch(ctx context.Context) {
	for t.isCluster && sleep(ctx, watchInterval) == nil {
		if t.trouble() != nil {
			t.finder.distrust()
		}
		topology, err := t.finder.find(ctx)
		if err != nil { // The lanes tell of their own trouble.
			continue
		}
		owners := topology.Owners()
		for _, lane := range t.lanes {
			lane.link.redirect(topology.Shards[owners[lane.firstSlot]].Primary)
		}
	}
}

// trouble is why some node takes nothing just now, or nil.
func (t *target) trouble() error {
	for _, lane := range t.lanes {
		if err := lane.link.trouble(); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) close() {
	for _, lane := range t.lanes {
		lane.link.hangUp()
	}
}

// each calls do for all lanes at once, and returns the first error.
func (t *target) each(do func(i int, l *lane) error) error {
	var group errgroup.Group
	for i, lane := range t.lanes {
		group.Go(func() error { return do(i, lane) })
	}
	return group.Wait()
}

// broadcast returns once every node has applied some entries, and all that came before them.
func (t *target) broadcast(ctx context.Context, entries movewire.Batch) error {
	return t.each(func(_ int, l *lane) error {
		if err := l.add(ctx, entries); err != nil {
			return err
		}
		return l.flush(ctx)
	})
}

// nodeStates has one state for each lane.
type nodeStates []movewire.State

func (s nodeStates) underWay() bool {
	return slices.ContainsFunc(s, func(state movewire.State) bool { return state.Layout != "" })
}

func (s nodeStates) hidden() (sum int64) {
	for _, state := range s {
		sum += state.Hidden
	}
	return sum
}

func (s nodeStates) keys() (sum int64) {
	for _, state := range s {
		sum += state.Keys
	}
	return sum
}

func (t *target) states(ctx context.Context) (nodeStates, error) {
	states := make(nodeStates, len(t.lanes))
	return states, t.each(func(i int, l *lane) error {
		text, err := l.ask(ctx, "STATE")
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(text), &states[i])
	})
}

// open lets clients write to every node, and reports whether some still have records of the move.
func (t *target) open(ctx context.Context) (more bool, err error) {
	replies := make([]string, len(t.lanes))
	err = t.each(func(i int, l *lane) (err error) {
		replies[i], err = l.ask(ctx, "END")
		return err
	})
	return slices.Contains(replies, "1"), err
}

// end opens the target, and deletes all its records of a move.
func (t *target) end(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = t.open(ctx)
	}
	return err
}
