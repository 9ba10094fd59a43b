package move

import (
	"context"
	"fmt"

	"cairn/codec"
	"cairn/codec/movewire"
	"cairn/replication/psync"
)

// feed turns what one shard's primary sends into the lanes' entries. It is that link's psync.Target.
type feed struct {
	*shard
	ctx context.Context
	// node and run are those of the primary that is being followed.
	node, run string

	// Every lane has been given the shard's keys as of this place.
	history history
	offset  int64
	db      int
	// ahead has, by their index, the lanes that an earlier run took further. They get nothing up to there.
	ahead map[int]lanePlace
	// hasKeys is false while the target has never had any of the shard's.
	hasKeys bool

	// batches has each lane's next entries, and unfinished the lanes that have part of the open transaction.
	batches    []movewire.Batch
	unfinished []int
	keyRoom    [][]byte
}

type lanePlace struct {
	psync.Position
	db int
}

var allSlots = func() (all movewire.Slots) {
	for slot := range codec.Slots {
		all.Add(slot)
	}
	return all
}()

// gated runs send unless the move has ended, and keeps the cutover waiting meanwhile.
func (f *feed) gated(send func() error) error {
	f.gate.RLock()
	defer f.gate.RUnlock()
	if f.ctx.Err() != nil {
		return context.Cause(f.ctx)
	}
	return send()
}

// Apply gives commands to the lanes, which do not lose them for as long as the tool runs.
func (f *feed) Apply(id string, commands []psync.Command) error {
	return f.gated(func() error {
		if current := (history{Node: f.node, Run: f.run, ID: id}); current != f.history {
			f.record(current)
		}
		for _, sent := range commands {
			f.offset = sent.Offset
			if sent.Args != nil {
				if err := f.translate(sent); err != nil {
					return fmt.Errorf("%.80q in database %d: %w", sent.Args[:min(2, len(sent.Args))], f.db, err)
				}
			}
			if !sent.Unfinished {
				f.endTransaction()
			}
		}
		for i := range f.batches { // An idle lane must not hold back the place from which another run goes on.
			f.reach(i)
		}
		for i, place := range f.ahead {
			if place.Offset <= f.offset {
				delete(f.ahead, i)
			}
		}
		return f.handOver()
	})
}

// Sync has nothing to do: only what a primary itself waits for is ever acknowledged to it.
func (f *feed) Sync() error { return nil }

// has reports whether a lane's node already has the command that is being translated.
func (f *feed) has(lane int) bool { return len(f.ahead) > 0 && f.ahead[lane].Offset >= f.offset }

// header begins an entry at the feed's place.
func (f *feed) header(kind movewire.Kind) movewire.Header {
	return movewire.Header{Kind: kind, Shard: f.id, DB: f.db, OtherDB: f.db, Offset: f.offset}
}

// send adds a command to a lane's part of the open transaction.
func (f *feed) send(lane int, header movewire.Header, args ...[]byte) {
	if f.has(lane) {
		return
	}
	header.Offset = 0 // It would only take room.
	f.batches[lane].Add(header, args...)
	if last := len(f.unfinished) - 1; last < 0 || f.unfinished[last] != lane {
		f.unfinished = append(f.unfinished, lane)
	}
}

func (f *feed) reach(lane int) {
	if !f.has(lane) {
		f.batches[lane].Add(f.header(movewire.Reach))
	}
}

func (f *feed) endTransaction() {
	if f.history.Partial {
		f.markPartial(false)
	}
	f.reachUnfinished()
}

func (f *feed) reachUnfinished() {
	for _, lane := range f.unfinished {
		f.reach(lane)
	}
	f.unfinished = f.unfinished[:0]
}

// record has every node store a history, each with its own place in it.
func (f *feed) record(current history) {
	f.history = current
	for i := range f.batches {
		header := f.header(movewire.Begin)
		if f.has(i) {
			header.Offset, header.DB = f.ahead[i].Offset, f.ahead[i].db
		}
		f.batches[i].Add(header, current.encode())
	}
}

func (f *feed) markPartial(partial bool) {
	marked := f.history
	marked.Partial = partial
	f.record(marked)
}

// handOver gives the lanes their entries.
func (f *feed) handOver() error {
	for i := range f.batches {
		if batch := &f.batches[i]; batch.Args > 0 {
			if err := f.target.lanes[i].add(f.ctx, *batch); err != nil {
				return err
			}
			batch.Reset()
		}
	}
	f.publish()
	return nil
}

func (f *feed) publish() {
	f.update(func(state *shardState) { state.history, state.offset = f.history, f.offset })
}

// drop deletes the shard's keys in some slots of the databases from first up to end. That takes many
// transactions. An interrupted drop is simply repeated, since no node's place has yet passed its command.
func (f *feed) drop(first, end int, slots *movewire.Slots) error {
	if err := f.handOver(); err != nil {
		return err
	}
	return f.target.each(func(i int, l *lane) error {
		for db := first; db < end && !f.has(i); db++ {
			if err := l.drop(f.ctx, f.id, db, slots); err != nil {
				return err
			}
		}
		return nil
	})
}

// dropAll deletes every key that came from the shard. Until the history is recorded again, it counts as partial.
func (f *feed) dropAll() error {
	clear(f.ahead)
	f.markPartial(true)
	if err := f.handOver(); err != nil || !f.hasKeys {
		return err
	}
	if f.id != movewire.Lone {
		return f.drop(0, f.target.databases, &allSlots)
	}
	for i := range f.batches {
		f.batches[i].Add(f.header(movewire.Run), []byte("FLUSHALL"))
	}
	return f.handOver() // A long value goes straight to its lane, and must not overtake the flush.
}

// forget leaves nothing of the shard in the target.
func (f *feed) forget() error {
	return f.gated(func() error {
		if err := f.dropAll(); err != nil {
			return err
		}
		var last movewire.Batch
		last.Add(f.header(movewire.Forget))
		return f.target.broadcast(f.ctx, last)
	})
}
