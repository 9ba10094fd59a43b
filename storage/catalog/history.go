package catalog

import (
	"fmt"

	"cairn/storage/wal"
)

// History is a stretch of the log that one writer made without a break. Two logs
// that share a history id agree up to where either left it.
type History struct {
	ID    string
	Start wal.Position // Where it forked from the history before it.
	Time  int64        // Of its first record, in Unix milliseconds, or 0 if that is not known.
}

// KeptHistories is how many histories a catalog remembers.
const KeptHistories = 64

// PlaceOf returns a position with the history that the record before it belongs to.
func (c *Catalog) PlaceOf(p wal.Position) Place {
	place := Place{Position: p}
	for _, h := range c.Histories {
		if h.Start < p {
			place.History = h.ID
		}
	}
	return place
}

// Place is a position within a history. Two stores at one place hold the same data.
type Place struct {
	History  string
	Position wal.Position
}

// String describes the place for a message.
func (p Place) String() string {
	return fmt.Sprintf("position %d of history %.8s", p.Position, p.History)
}
