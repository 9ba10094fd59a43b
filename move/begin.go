package move

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"cairn/codec/movewire"
	"cairn/remote"
)

// begin reserves the target, or takes over the move that is under way there.
// It changes nothing until it knows that the source and every node will do.
func (m *mover) begin(ctx context.Context, primaries []nodeInfo) error {
	if err := m.checkSpoolDir(); err != nil {
		return err
	}
	if err := m.checkApart(ctx, primaries); err != nil {
		return err
	}
	states, err := m.target.states(ctx)
	if refused, is := errors.AsType[refusal](err); is && strings.Contains(string(refused), "unknown command") {
		return fmt.Errorf("%s is not a cairn, or is too old to be a target", m.Target)
	} else if err != nil {
		return err
	}
	// While no node is open the move goes on as usual, since the source may have taken writes again.
	isConfirmed, isOpen := func(s movewire.State) bool { return s.Confirmed }, func(s movewire.State) bool { return s.Layout == "" }
	if !m.Replace && slices.ContainsFunc(states, isConfirmed) && slices.ContainsFunc(states, isOpen) {
		m.Notice("The last run had opened some of the target, so only the rest is left to open. If the source has taken writes since, begin anew with --replace.")
		return m.openTarget(ctx)
	}
	words := []string{"REPLACE"}
	if !m.Replace {
		if err := m.checkTarget(states, primaries); err != nil {
			return err
		}
		words = nil
	}
	if m.Replace || !states.underWay() {
		if err := m.target.end(ctx); err != nil {
			return err
		}
	}
	err = m.target.each(func(_ int, l *lane) error {
		_, err := l.ask(ctx, append([]string{"BEGIN", l.session, l.layout}, words...)...)
		return err
	})
	if err != nil {
		return err
	}
	if states, err = m.target.states(ctx); err != nil { // Until BEGIN, an earlier run may have gone on.
		return err
	}
	m.target.databases = slices.MinFunc(states, func(a, b movewire.State) int { return a.Databases - b.Databases }).Databases
	return m.resume(states)
}

// findSource fails for what would later be tried again for ever, such as a missing permission.
// A cluster is given a while, since it may be in the midst of a failover.
func (m *mover) findSource(ctx context.Context) (primaries []nodeInfo, err error) {
	const patience = 20 * time.Second
	for began := time.Now(); ; m.source.distrust() {
		if m.topology, err = m.source.find(ctx); err == nil {
			primaries, err = askPrimaries(ctx, m.topology)
		}
		if err == nil || !m.source.isCluster || redis.IsPermissionError(err) || time.Since(began) > patience {
			return primaries, err
		}
		if err := sleep(ctx, retryDelay); err != nil {
			return nil, err
		}
	}
}

func askPrimaries(ctx context.Context, topology remote.Topology) (primaries []nodeInfo, err error) {
	for _, shard := range topology.Shards {
		if len(shard.Slots) == 0 {
			continue
		}
		info, err := askInfoOnce(ctx, shard.Primary)
		if err != nil {
			return nil, err
		} else if !info.isPrimary {
			return nil, fmt.Errorf("%s is a replica: give the address of its primary", shard.Primary)
		}
		info.Node = shard.ID
		primaries = append(primaries, info)
	}
	return primaries, nil
}

// checkSpoolDir does at once what a large snapshot would do later.
func (m *mover) checkSpoolDir() error {
	probe, err := os.CreateTemp(m.SpoolDir, "probe")
	if err != nil {
		return fmt.Errorf("--dir must be writable: %w", err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// checkApart keeps --replace from emptying the source, and the move from waiting for ever on a replica.
func (m *mover) checkApart(ctx context.Context, primaries []nodeInfo) error {
	info, err := askInfoOnce(ctx, m.target.lanes[0].link.primary())
	if err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	if slices.ContainsFunc(primaries, func(p nodeInfo) bool { return p.Run == info.Run }) {
		return errors.New("the source and the target are the same")
	} else if !info.isPrimary {
		return fmt.Errorf("the target %s is a replica: give the address of its primary", m.Target)
	}
	return nil
}

func (m *mover) checkTarget(states nodeStates, primaries []nodeInfo) error {
	copied, related := false, false
	for i, state := range states {
		switch lane := m.target.lanes[i]; {
		case state.Layout == "" && (state.Keys > 0 || state.Libraries > 0):
			return fmt.Errorf("the target is not empty: it has %d keys. To delete them and its functions, add --replace", states.keys())
		case state.Layout != "" && state.Layout != lane.layout:
			return errors.New("the target's slots have changed since the move began. To begin anew, add --replace")
		}
		for id, place := range state.Places {
			past, err := parseHistory(place.History)
			if err != nil {
				return err
			}
			if (id == movewire.Lone) == m.topology.IsCluster {
				return errOtherSource
			}
			copied = true
			related = related || slices.ContainsFunc(primaries, func(p nodeInfo) bool { return p.Node == past.Node || p.knows(past) })
		}
	}
	if copied && !related {
		return errOtherSource
	}
	return nil
}

var errOtherSource = errors.New("the target has an unfinished move from another source. To delete that, add --replace")

// resume makes a shard of each that the target has a place for.
func (m *mover) resume(states nodeStates) error {
	for _, state := range states {
		for id := range state.Places {
			if m.shards[id] != nil {
				continue
			}
			m.shards[id] = m.newShard(id)
			if err := m.shards[id].resume(states); err != nil {
				return err
			}
		}
	}
	if len(m.shards) > 0 {
		m.Notice("Going on with the move that the target has begun.")
	}
	return nil
}
