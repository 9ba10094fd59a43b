package catalog

import (
	"cmp"

	"cairn/storage/format"
	"cairn/storage/wal"
)

// Update is what one log record does to the catalog.
type Update struct {
	History  string         // The id of a history that begins with the record, or "".
	Format   format.Version // What the record raises the format to, or 0.
	Bindings []Binding
	Counts   []CountChange
	// IsChange is false for what a store writes unasked.
	IsChange bool
}

// Apply takes the log record that ends at a position, and was written at a time.
func (c *Catalog) Apply(u Update, time int64, end wal.Position) {
	if u.History != "" {
		c.addHistory(History{u.History, c.Position, time})
	}
	c.Position, c.Time, c.Times.Record = end, time, time
	c.Format = max(c.Format, u.Format)
	if u.IsChange {
		c.Times.Change = time
	}
	if len(u.Bindings) > 0 {
		c.Rebind(u.Bindings)
	}
	for _, change := range u.Counts {
		if change.Namespace < format.FirstID { // A log may come from a server with more databases.
			c.Grow(int(change.Namespace) + 1)
		}
		if s := c.spaces[change.Namespace]; s != nil {
			s.Add(change.Counts)
			if c.Mode == format.Cluster {
				s.addToSlot(change.Slot, change.Keys)
			}
		}
	}
}

func (c *Catalog) addHistory(h History) {
	if len(c.Histories) >= KeptHistories {
		c.Origin = cmp.Or(c.Origin, c.Histories[0].ID)
		c.Histories = c.Histories[1:]
	}
	c.Histories = append(c.Histories, h)
}

// Rebind binds databases to other namespaces, and forgets the namespaces that are left without one.
func (c *Catalog) Rebind(bindings []Binding) {
	for _, b := range bindings {
		c.Grow(b.DB + 1)
		c.Namespaces[b.DB] = b.Namespace
	}
	spaces := make(map[uint64]*space, len(c.Namespaces))
	for _, namespace := range c.Namespaces {
		spaces[namespace] = c.spaces[namespace]
		if spaces[namespace] == nil {
			spaces[namespace] = &space{}
		}
	}
	c.spaces = spaces
}

// CountChange is by how much the counts of one slot of a namespace change.
type CountChange struct {
	Tally
	format.Counts
}

// Tally is what keys are counted by.
type Tally struct {
	Namespace uint64
	Slot      int
}

// Binding gives a database another namespace.
type Binding struct {
	DB        int
	Namespace uint64
}
