package sharding

import (
	"bytes"
	"fmt"

	"cairn/codec"
	"cairn/server/command"
	"cairn/storage"
)

// scannedNames is how many keys one transaction looks at while slots are emptied.
const scannedNames = 512

// replayRows are what a node of a Redis or Valkey Cluster logs while slots move. Only the deletions
// concern the data. They may be of any size, so Run makes them in many transactions. That is safe, since
// a deletion that is interrupted is replayed again. Within Redis's MULTI, RunReplayed makes them in that one.
func replayRows() []command.Spec {
	row := func(name string, arity int) command.Spec {
		return command.Spec{Name: name, Arity: arity, Flags: command.Write, Replay: command.ReplayOnly, OwnsTransactions: true,
			Run: emptySlotsInPieces, RunReplayed: emptySlotsAtOnce, Echo: command.EchoedWithin}
	}
	return []command.Spec{row("cluster", -2), row("trimslots", -5)}
}

// SlotSet says of each hash slot whether it belongs.
type SlotSet [codec.Slots]bool

// EmptiedSlots reads a CLUSTER or TRIMSLOTS that Redis or Valkey has logged, and returns
// the slots whose keys it deletes in every database. That is nil if it changes no data.
func EmptiedSlots(args [][]byte) (*SlotSet, error) {
	switch {
	case len(args) < 3:
	case command.Is(args[0], "TRIMSLOTS"):
		if ranges, _ := codec.ParseInt(args[2]); command.Is(args[1], "RANGES") && len(args)%2 == 1 && ranges == int64(len(args)-3)/2 {
			return parseSlotRanges(args[3:])
		}
	case command.Is(args[1], "SETSLOT"), command.Is(args[1], "SYNCSLOTS"):
		return nil, nil
	case command.Is(args[1], "FLUSHSLOT"):
		return parseSlotRanges([][]byte{args[2], args[2]})
	}
	return nil, command.ErrSyntax
}

func parseSlotRanges(args [][]byte) (*SlotSet, error) {
	slots := new(SlotSet)
	for ; len(args) > 0; args = args[2:] {
		first, err := parseSlot(args[0])
		if err != nil {
			return nil, err
		}
		last, err := parseSlot(args[1])
		if err != nil {
			return nil, err
		} else if last < first {
			return nil, fmt.Errorf("the range of slots from %d to %d is empty", first, last)
		}
		for slot := first; slot <= last; slot++ {
			slots[slot] = true
		}
	}
	return slots, nil
}

func emptySlotsAtOnce(c *command.Call) error {
	defer c.Tx.Select(c.Tx.DB())
	return emptySlots(c, func(db int, piece func() error) error {
		c.Tx.Select(db)
		return piece()
	})
}

func emptySlotsInPieces(c *command.Call) error {
	return emptySlots(c, func(db int, piece func() error) error { return c.Tx.Run(storage.Write, db, nil, piece) })
}

// emptySlots looks at every key, since only a cluster's store keeps them by slot.
func emptySlots(c *command.Call, run func(db int, piece func() error) error) error {
	slots, err := EmptiedSlots(c.Args)
	if slots == nil {
		return err
	}
	for db := range c.Store.Databases() {
		var from []byte
		for more := true; more; {
			err := run(db, func() error {
				c.Tx.LockStore() // From here on the piece is never run again.
				from, more = deleteSomeKeys(c.Tx, slots, from)
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func deleteSomeKeys(tx *storage.Tx, slots *SlotSet, from []byte) (next []byte, more bool) {
	var names [][]byte
	next, more = tx.Scan(nil, from, scannedNames, func(name []byte, _ storage.Type) {
		if slots[codec.Slot(name)] {
			names = append(names, bytes.Clone(name))
		}
	})
	for _, name := range names {
		if key := tx.Key(name); key.Delete() {
			key.Echo("DEL").End()
		}
	}
	return next, more
}
