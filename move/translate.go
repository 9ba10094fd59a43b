package move

import (
	"errors"
	"slices"

	"cairn/codec"
	"cairn/codec/movewire"
	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/replication/psync"
	"cairn/server/command"
	"cairn/server/commands/sharding"
	"cairn/storage"
)

var errTwoNodes = errors.New("its keys belong to different nodes of the target, so a cluster cannot run it. Give such keys a hash tag, or move into one server")

// translate turns one command of the stream into entries.
func (f *feed) translate(sent psync.Command) error {
	args := sent.Args
	spec, err := f.table.FindReplayed(args)
	if err != nil { // The target refuses it, or leaves it out.
		return f.route(nil, args)
	}
	switch {
	case spec.FullName == "select":
		db, err := command.ParseIntBetween(args[1], 0, 1<<31, nil)
		f.db = int(db)
		return err
	case spec.FullName == "cluster", spec.FullName == "trimslots":
		return f.followSlots(sent)
	case command.Is(args[0], "FUNCTION"):
		f.librariesChanged.Store(true)
	case command.Is(args[0], "SCRIPT"), spec.Has(command.PubSub): // They change no data.
	case spec.FullName == "flushall" && f.id != movewire.Lone:
		return f.dropFor(sent, 0, f.target.databases, &allSlots)
	case spec.FullName == "flushdb" && f.db >= f.target.databases: // It has had no keys.
	case spec.FullName == "flushdb" && f.id != movewire.Lone:
		return f.dropFor(sent, f.db, f.db+1, &allSlots)
	default:
		return f.route(spec, args)
	}
	return nil
}

// followSlots takes what a shard logs while slots move, of which only the deletions concern the data.
func (f *feed) followSlots(sent psync.Command) error {
	emptied, err := sharding.EmptiedSlots(sent.Args)
	if emptied == nil {
		if err == nil && command.Is(sent.Args[1], "SETSLOT") { // Valkey answers it only once its replicas have it.
			f.vouched.Store(sent.Offset)
		}
		return err
	}
	var slots movewire.Slots
	for slot, isEmptied := range emptied {
		if isEmptied {
			slots.Add(slot)
		}
	}
	return f.dropFor(sent, 0, f.target.databases, &slots)
}

// dropFor carries out a command that deletes keys of this shard alone. That splits a transaction
// which it lies within, so another run could not go on from there.
func (f *feed) dropFor(sent psync.Command, first, end int, slots *movewire.Slots) error {
	if f.writes.Add(1); sent.Unfinished {
		f.markPartial(true)
	}
	return f.drop(first, end, slots)
}

func (m *mover) runFlags() movewire.Flags {
	if m.LeaveOut != nil {
		return movewire.MayLeaveOut
	}
	return 0
}

// route sends a command to the node that has its keys, or to all if it has none. Spec is nil for one that cairn lacks.
func (f *feed) route(spec *command.Spec, args [][]byte) error {
	f.writes.Add(1)
	header := f.header(movewire.Run)
	header.Flags = f.runFlags()
	if spec != nil {
		describeReach(&header, spec, args)
	}
	keys := f.table.AppendReplayedKeys(f.keyRoom[:0], args)
	defer clear(keys)
	if f.keyRoom = keys; len(keys) == 0 {
		for lane := range f.batches {
			f.send(lane, header, args...)
		}
		return nil
	}
	if db := max(header.DB, header.OtherDB); db >= f.target.databases {
		return f.target.lacksDatabase(db, keys[0]).Refusal()
	}
	lane := f.target.laneFor(keys[0])
	if slices.ContainsFunc(keys[1:], func(key []byte) bool { return f.target.laneFor(key) != lane }) {
		return f.split(spec, header, args)
	}
	if header.Flags&movewire.HasPatterns != 0 && !f.target.hasAllMatches(lane, args[2:]) {
		return errTwoNodes
	}
	f.send(lane, header, args...)
	return nil
}

// describeReach tells the target of the keys that a command uses besides those that it names in its own database.
func describeReach(header *movewire.Header, spec *command.Spec, args [][]byte) {
	var otherDB int64
	switch spec.FullName {
	case "sort":
		header.Flags |= movewire.HasPatterns
		return
	case "move":
		otherDB, _ = codec.ParseInt(args[2])
	case "copy":
		otherDB = int64(header.DB)
		for i := 3; i < len(args)-1; i++ {
			if command.Is(args[i], "DB") {
				otherDB, _ = codec.ParseInt(args[i+1])
			}
		}
	default:
		return
	}
	header.OtherDB = int(otherDB)
}

// split sends a command such as DEL or MSET key by key.
func (f *feed) split(spec *command.Spec, header movewire.Header, args [][]byte) error {
	if !slices.Contains(spec.Tips, "request_policy:multi_shard") || spec.Keys[0].Counted {
		return errTwoNodes
	}
	for part := range slices.Chunk(args[1:], spec.Keys[0].Step) {
		f.send(f.target.laneFor(part[0]), header, slices.Concat(args[:1], part)...)
	}
	return nil
}

func (t *target) laneFor(key []byte) int { return t.laneOf[codec.Slot(key)] }

// hasAllMatches reports whether one lane's node has every key that the patterns among SORT's options can name.
func (t *target) hasAllMatches(lane int, options [][]byte) bool {
	return !t.isCluster || !slices.ContainsFunc(options, func(option []byte) bool {
		slot, shared := codec.GlobSlot(option)
		return slices.Contains(option, '*') && (!shared || t.laneOf[slot] != lane)
	})
}

func (t *target) lacksDatabase(db int, key []byte) obstacle.Obstacle {
	if t.isCluster {
		return dump.DatabaseObstacle(db, key, t.databases, storage.Cluster)
	}
	return dump.DatabaseObstacle(db, key, t.databases, storage.Standalone)
}
