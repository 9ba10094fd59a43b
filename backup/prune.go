package backup

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Retention says which chains to keep. The zero value keeps everything.
type Retention struct {
	// Bases keeps that many of the newest chains.
	Bases int
	// Age keeps the chains that reach into that much time before the newest step.
	Age time.Duration
}

// ParseRetention reads a number of bases, or an age such as 36h or 7d.
func ParseRetention(text string) (Retention, error) {
	const day = 24 * time.Hour
	if bases, err := strconv.Atoi(text); err == nil && bases > 0 {
		return Retention{Bases: bases}, nil
	}
	if days, err := strconv.Atoi(strings.TrimSuffix(text, "d")); err == nil && days > 0 && days <= int(math.MaxInt64/day) {
		return Retention{Age: time.Duration(days) * day}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age > 0 {
		return Retention{Age: age}, nil
	}
	return Retention{}, fmt.Errorf("%q is neither a number of bases above 0 nor an age such as 36h or 7d", text)
}

func (keep Retention) of(chains []Chain) []Chain {
	if keep.Bases > 0 {
		return chains[max(0, len(chains)-keep.Bases):]
	}
	cutoff := chains[len(chains)-1].End.Time - Time(keep.Age.Milliseconds())
	for chains[0].End.Time < cutoff {
		chains = chains[1:]
	}
	return chains
}

// prune deletes old chains, and whatever else no step refers to. It must follow a step of this writer's own.
func (r *Repository) prune(ctx context.Context, keep Retention) error {
	if keep == (Retention{}) {
		return nil
	}
	r.Chains = keep.of(r.Chains)
	err := r.deleteUnless(ctx, manifestFolder, func(name string, step int64) bool {
		return step >= r.Chains[0].First && name == manifestName(step)
	})
	var used map[string]bool
	if err == nil {
		used, err = r.usedPieces(ctx)
	}
	if err == nil {
		err = r.deleteUnless(ctx, pieceFolder, func(name string, _ int64) bool { return used[name] })
	}
	if err != nil {
		return fmt.Errorf("the backup is complete, but pruning failed: %w", err)
	}
	return nil
}

// deleteUnless goes oldest first. Later steps than the last are another writer's, and unnumbered names are not cairn's.
func (r *Repository) deleteUnless(ctx context.Context, folder string, wanted func(name string, step int64) bool) error {
	names, err := r.dest.List(ctx, folder)
	for _, name := range names {
		if step, ok := stepOf(name); err == nil && ok && step <= r.last && !wanted(name, step) {
			err = r.dest.Delete(ctx, name)
		}
	}
	return err
}

// usedPieces fails on a manifest that it cannot read, since that might refer to any piece.
func (r *Repository) usedPieces(ctx context.Context) (map[string]bool, error) {
	numbers, err := r.numbers(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(numbers, r.head.Chain.First) {
		return nil, ErrConflict
	}
	var mu sync.Mutex
	used := map[string]bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, number := range numbers {
		group.Go(func() error {
			m, err := r.manifest(ctx, number)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			for _, p := range m.pieces() {
				used[p.name()] = true
			}
			return nil
		})
	}
	return used, group.Wait()
}
