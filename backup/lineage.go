package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// History is a stretch of a log that one node wrote without a break.
type History struct {
	ID    string `json:"id"`
	Start int64  `json:"start"`
	// Time is that of its first record, or 0 if that is not known.
	Time Time `json:"time"`
}

// parseHistories reads a list of id:start:time.
func parseHistories(text string) (histories []History, err error) {
	for entry := range strings.FieldsSeq(text) {
		var h History
		if _, err := fmt.Sscanf(strings.ReplaceAll(entry, ":", " "), "%s %d %d", &h.ID, &h.Start, &h.Time); err != nil {
			return nil, fmt.Errorf("the server names a history %.100q: %w", entry, err)
		}
		histories = append(histories, h)
	}
	return histories, nil
}

// isRelatedTo reports whether a server has, or was restored from, the repository's data.
func (r *Repository) isRelatedTo(server status) bool {
	return len(r.Chains) == 0 || slices.ContainsFunc(r.Chains, func(c Chain) bool {
		_, _, shared := c.partingFrom(server)
		return shared || slices.ContainsFunc([]string{c.Start.History, c.End.History, c.Origin}, server.hasHistory)
	})
}

func (s status) hasHistory(id string) bool { return slices.Contains(strings.Fields(s.HistoryIDs), id) }

// partingFrom returns up to which position the chain's log and a server's agree, if they share a history.
// If the server's goes on there in another history, and it is known when that began, rivalAt is that time.
func (c Chain) partingFrom(server status) (position int64, rivalAt Time, shared bool) {
	ours, ourEnd := c.Histories, c.End.Position
	if len(ours) == 0 {
		ours = []History{{ID: c.End.History}}
	}
	for _, h := range slices.Backward(ours) {
		switch i := slices.IndexFunc(server.Histories, func(other History) bool { return other.ID == h.ID }); {
		case i < 0:
			ourEnd = h.Start
		case i+1 < len(server.Histories) && server.Histories[i+1].Start <= ourEnd:
			return server.Histories[i+1].Start, server.Histories[i+1].Time, true
		default:
			return min(ourEnd, server.Place.Position), 0, true
		}
	}
	return 0, 0, false
}

// outdates reports whether a base of the server would put an older state in the place of the chain's last.
// A primary that vouches for the present is the one in use, whatever it lacks: it may have been restored.
func (c Chain) outdates(server status) bool {
	position, _, shared := c.partingFrom(server)
	if !shared || position >= c.End.Position || server.IsPrimary && server.Covered >= server.Clock {
		return false
	}
	// A log with records of its own may be the one that lasts, if they are later or come from a primary.
	follows := !server.IsPrimary && server.Covered != 0
	return position == server.Place.Position || !follows && server.Written < c.Written
}

// supersededBy finds the chains that cover times in which the server's log took writes that theirs lack,
// and the last time that is left to each. It repeats what earlier steps found, and passes over the server's own chain.
func (r *Repository) supersededBy(ctx context.Context, server status, own int64) (map[int64]Time, error) {
	lastTimes := map[int64]Time{}
	for _, c := range r.Chains {
		last := c.End.Time
		switch position, rivalAt, shared := c.partingFrom(server); {
		case c.First == own || !shared:
		case rivalAt != 0:
			last = min(last, rivalAt-1)
		case position < min(c.End.Position, server.Place.Position) && len(c.Histories) > 0 && !c.Superseded:
			agreed, err := r.timeBefore(ctx, c, position)
			if err != nil {
				return nil, err
			}
			last, c.Superseded = min(last, agreed), true
		}
		if last < c.End.Time || c.Superseded {
			lastTimes[c.First] = last
		}
	}
	return lastTimes, nil
}

// timeBefore returns a time that is before every record from a position of the chain's log on, whoever wrote it.
func (r *Repository) timeBefore(ctx context.Context, c Chain, position int64) (Time, error) {
	for number := c.Last; number >= c.First && c.Start.Position <= position; number-- {
		switch m, err := r.manifest(ctx, number); {
		case errors.Is(err, ErrDamaged):
		case err != nil:
			return 0, err
		case m.Chain.End.Position == position:
			return m.Chain.Written - 1, nil
		case m.Chain.End.Position < position:
			return m.Chain.End.Time, nil
		}
	}
	return c.Start.Time - 1, nil
}

func (r *Repository) supersede(lastTimes map[int64]Time) {
	for i := range r.Chains {
		if last, ok := lastTimes[r.Chains[i].First]; ok {
			c := &r.Chains[i]
			c.End.Time, c.Superseded = min(c.End.Time, last), true
		}
	}
}
