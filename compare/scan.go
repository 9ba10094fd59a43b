package compare

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"cairn/codec"
	"cairn/compare/wire"
	"cairn/remote"
)

// scanCount is how many keys one SCAN is asked for.
const scanCount = 1000

// errScanRefused marks a failure that trying again will not mend.
var errScanRefused = errors.New("SCAN was refused")

// scanner lists every key of one database of one side.
//
// A key that moves from one node to another can slip past the scans of both. So the scanner notes who holds each slot
// before and after a pass over the nodes, and makes another pass for the slots whose holders have changed.
// Within a pass, a slot's owner is scanned before the node that imports it, which is the way that keys go.
type scanner struct {
	side     *side
	database int
	emit     func(names []string) error
	// isDone and keys are by slot. A lone server counts as one slot.
	isDone []bool
	keys   []int64
}

// scanKeys passes every key to emit at least once, and returns how many there are.
func scanKeys(ctx context.Context, side *side, database int, emit func(names []string) error) (keys int64, err error) {
	slots := 1
	if side.lastTopology().IsCluster {
		slots = codec.Slots
	}
	s := &scanner{side: side, database: database, emit: emit, isDone: make([]bool, slots), keys: make([]int64, slots)}
	var stuckSince time.Time
	for left := slots; ; time.Sleep(wire.RetryPause) {
		finished, err := s.pass(ctx)
		left -= finished
		switch {
		case left == 0:
			return s.total(), nil
		case ctx.Err() != nil || errors.Is(err, errScanRefused):
			return 0, errors.Join(err, context.Cause(ctx))
		case finished > 0 || stuckSince.IsZero():
			stuckSince = time.Now()
		case time.Since(stuckSince) > wire.MaxOutage && err != nil:
			return 0, err
		case time.Since(stuckSince) > wire.MaxOutage:
			return 0, fmt.Errorf("%d slots have no owner, or never stop moving", left)
		}
	}
}

func (s *scanner) total() (total int64) {
	for _, keys := range s.keys {
		total += keys
	}
	return total
}

// pass returns how many slots it has finished.
func (s *scanner) pass(ctx context.Context) (finished int, err error) {
	before, err := s.survey(ctx)
	if err != nil {
		return 0, err
	}
	for slot, isDone := range s.isDone {
		if !isDone {
			s.keys[slot] = 0
		}
	}
	for _, role := range []slotRole{owns, imports} {
		for _, node := range before {
			if err := s.scanNode(ctx, node, role); err != nil {
				return 0, err
			}
		}
	}
	after, err := s.survey(ctx)
	if err != nil {
		return 0, err
	}
	for slot, isDone := range s.isDone {
		if !isDone && stayed(slot, before, after) {
			s.isDone[slot] = true
			finished++
		}
	}
	return finished, nil
}

// scanNode emits the keys of the unfinished slots in which the node has that role.
func (s *scanner) scanNode(ctx context.Context, node holder, role slotRole) error {
	isWanted := func(slot int) bool { return !s.isDone[slot] && node.roles[slot] == role }
	hasWork := false
	for slot := range s.isDone {
		hasWork = hasWork || isWanted(slot)
	}
	if !hasWork {
		return nil
	}
	return scanServer(ctx, node.server, s.database, func(page []wire.Reply) error {
		names := make([]string, 0, len(page))
		for _, name := range page {
			slot := 0
			if len(s.isDone) > 1 {
				slot = codec.Slot([]byte(name.Text))
			}
			if isWanted(slot) {
				names = append(names, name.Text)
				s.keys[slot]++
			}
		}
		return s.emit(names)
	})
}

// scanServer does not go on after a broken connection, since a server that has restarted orders its keys anew.
func scanServer(ctx context.Context, server remote.Server, database int, visit func([]wire.Reply) error) error {
	conn := wire.NewConn(server, database)
	defer conn.Close()
	for cursor, count := "0", scanCount; ; {
		page, err := conn.Do(ctx, wire.Shape{WholeEvery: 1, Limited: count > 1}, "SCAN", cursor, "COUNT", strconv.Itoa(count))
		switch {
		case err != nil:
			return err
		case page.IsPassing():
			return fmt.Errorf("%s: %s", server, page.Text)
		case page.Kind == wire.TooLarge:
			count = max(1, count/4)
			continue
		case len(page.Items) != 2:
			return fmt.Errorf("%s: %w: %s", server, errScanRefused, page.Text)
		}
		cursor, count = page.Items[0].Text, min(scanCount, count+1+count/8)
		if err := visit(page.Items[1].Items); err != nil || cursor == "0" {
			return err
		}
	}
}

// survey asks each primary about itself, since the others learn of a move only later, and of an import never.
func (s *scanner) survey(ctx context.Context) ([]holder, error) {
	if len(s.isDone) == 1 {
		return []holder{{s.side.server, []slotRole{owns}}}, nil
	}
	topology, err := s.side.discover(ctx)
	if err != nil {
		return nil, err
	}
	var holders []holder
	for _, shard := range topology.Shards {
		nodes, err := s.side.client(shard.Primary).ClusterNodes(ctx).Result()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", shard.Primary, err)
		}
		holders = append(holders, holder{shard.Primary, ownRoles(nodes)})
	}
	return holders, nil
}
