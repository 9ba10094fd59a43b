package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"cairn/storage"
)

// Latest asks Restore for the newest state.
const Latest Time = math.MaxInt64

// Restore builds a data directory in the state of a moment, and returns that moment.
func (r *Repository) Restore(ctx context.Context, at Time, into storage.Options, observer Observer) (Time, error) {
	chain, err := r.chainAt(at)
	if err != nil {
		return 0, err
	}
	base, err := r.restorableManifest(ctx, chain.First)
	if err != nil {
		return 0, err
	}
	advance, end := observer.Begin("restoring", chain.BaseBytes+chain.LogBytes())
	defer end()
	read := func(pieces []piece) io.Reader { return r.readPieces(ctx, pieces, advance) }
	err = storage.Restore(into, storage.Restoration{
		AcceptDamage: r.AcceptDamage,
		Base: func(add func(name string, content io.Reader) error) error {
			for _, f := range base.Files {
				if err := add(f.Name, read(f.Pieces)); err != nil {
					return err
				}
			}
			return nil
		},
		Log: func(replay *storage.Replay) error {
			if err := requirePlace(replay, base); err != nil {
				return err
			}
			// Only a later record shows that all is there: after a failover, a step may bring writes from before the end of the last.
			for step := base; step.Chain.Last < chain.Last; {
				next, passed, err := r.replayAfter(ctx, step, replay, at, read)
				if errors.Is(err, ErrDamaged) && at <= step.Chain.End.Time && replay.Place() == step.Chain.End.inLog() {
					observer.Warn(fmt.Sprintf("%v; the steps before it cover %s", err, at))
					return nil
				}
				if step = next; err != nil || passed {
					return err
				}
			}
			return nil
		},
	})
	if _, inTable := errors.AsType[*storage.DamageError](err); inTable {
		err = fmt.Errorf("%w: the base of step %d: %w\nrestore an earlier time, or take what can be read with --accept-damage", ErrDamaged, chain.First, err)
	}
	if at == Latest {
		at = chain.Moment()
	}
	return at, err
}

// replayAfter applies the step after one, and reports whether that has a record after the time until.
func (r *Repository) replayAfter(ctx context.Context, step *manifest, replay *storage.Replay, until Time, read func([]piece) io.Reader) (next *manifest, passed bool, err error) {
	if next, err = r.restorableManifest(ctx, step.Chain.Last+1); err == nil {
		err = next.checkFollows(step)
	}
	if err == nil {
		passed, err = replay.Apply(read(next.Log), int64(until))
	}
	if err == nil && !passed {
		err = requirePlace(replay, next)
	}
	return next, passed, err
}

func requirePlace(replay *storage.Replay, step *manifest) error {
	if got, want := replay.Place(), step.Chain.End.inLog(); got != want {
		return damaged(manifestName(step.Chain.Last), fmt.Sprintf("it leads to %s, not to %s", got, want))
	}
	return nil
}

// Only returns the repository with just the chain whose base has that number, as its server had it:
// with the times, too, in which another node may have taken the writes.
func (r *Repository) Only(first int64) (*Repository, error) {
	i := slices.IndexFunc(r.Chains, func(c Chain) bool { return c.First == first })
	if i < 0 {
		return nil, fmt.Errorf("%s has no chain that begins with step %d", r.dest, first)
	}
	only, chain := r.clone(), r.Chains[i]
	chain.End.Time = max(chain.Taken, chain.Written)
	only.Chains, only.last = []Chain{chain}, chain.Last
	return only, nil
}

// latest is the chain with the newest state, if the last step belongs to a chain.
func (r *Repository) latest() (Chain, bool) {
	n := len(r.Chains)
	if n == 0 || r.Chains[n-1].Last != r.last {
		return Chain{}, false
	}
	// A new chain is behind the one before it until its first log step.
	if head := r.Chains[n-1]; n > 1 && head.End.Position < head.Overlap && r.Chains[n-2].End.Position == head.Overlap {
		return r.Chains[n-2], true
	}
	return r.Chains[n-1], true
}

func (r *Repository) chainAt(at Time) (Chain, error) {
	if chain, ok := r.latest(); at == Latest && ok {
		return chain, nil
	}
	for _, c := range slices.Backward(r.Chains) {
		if c.Start.Time <= at && at <= c.End.Time {
			return c, nil
		}
	}
	covered := "no time"
	if spans := r.Covered(); len(spans) > 0 {
		covered = "these times:"
		for _, span := range spans {
			covered += "\n  " + span.String()
		}
	}
	if at == Latest {
		return Chain{}, fmt.Errorf("the latest state cannot be restored: %w\n%s covers %s", r.Damage[0], r.dest, covered)
	}
	return Chain{}, fmt.Errorf("%s cannot be restored: %s covers %s", at, r.dest, covered)
}

func (r *Repository) restorableManifest(ctx context.Context, number int64) (*manifest, error) {
	m, err := r.manifest(ctx, number)
	if err == nil && m.StorageFormat > int(storage.NewestFormat) {
		return nil, fmt.Errorf("the backup holds storage format %d, but this cairn reads only up to format %d: upgrade cairn", m.StorageFormat, storage.NewestFormat)
	}
	return m, err
}

// Span is a stretch of time, with both its ends.
type Span struct{ From, To Time }

func (s Span) String() string { return fmt.Sprintf("%s to %s", s.From, s.To) }

// IsEmpty reports whether the span ends before it begins.
func (s Span) IsEmpty() bool { return s.To < s.From }

// Covered gives the times that can be restored, oldest first.
func (r *Repository) Covered() []Span {
	var spans []Span
	for _, c := range slices.SortedFunc(slices.Values(r.Chains), func(a, b Chain) int { return cmp.Compare(a.Start.Time, b.Start.Time) }) {
		switch span, last := c.Covered(), len(spans)-1; {
		case span.IsEmpty():
		case last >= 0 && span.From <= spans[last].To+1:
			spans[last].To = max(spans[last].To, span.To)
		default:
			spans = append(spans, span)
		}
	}
	return spans
}
