package backup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

var errPruning = errors.New("the backup is complete, but pruning failed")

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

// surplus is how many of the oldest chains the rule lets go, if the others are sound. It
// also tells how many sound ones must stay, from the oldest of those others on.
func (keep Retention) surplus(chains []Chain) (surplus, needed int) {
	if keep.Bases > 0 {
		return max(0, len(chains)-keep.Bases), keep.Bases
	}
	cutoff := chains[len(chains)-1].Taken - Time(keep.Age.Milliseconds())
	return slices.IndexFunc(chains, func(c Chain) bool { return c.Taken >= cutoff }), 1
}

// prune deletes old chains, and whatever else no step refers to. It must follow a step of this
// writer's own. If it finds the newest chain damaged, it begins another.
func (s *session) prune(ctx context.Context) error {
	if s.Keep == (Retention{}) {
		return nil
	}
	headIsDamaged, err := s.pruneOnce(ctx)
	if err == nil && headIsDamaged {
		if err = s.beginChain(ctx, nil); err == nil {
			_, err = s.pruneOnce(ctx)
		}
	}
	return err
}

func (s *session) pruneOnce(ctx context.Context) (headIsDamaged bool, err error) {
	var oldest int64
	err = s.whileShipping(ctx, func(ctx context.Context, r *Repository) error {
		var surplus int
		if surplus, headIsDamaged, err = s.checkKept(ctx, r.Chains); err == nil {
			oldest = r.Chains[surplus].First
			err = r.deleteBefore(ctx, oldest)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errPruning, err)
		}
		return nil
	})
	s.repository.Chains = slices.DeleteFunc(s.repository.Chains, func(c Chain) bool { return c.First < oldest })
	return headIsDamaged, err
}

// checkKept verifies the chains that are to stand for the pruned ones. For each that is damaged, an older one stays.
func (s *session) checkKept(ctx context.Context, chains []Chain) (surplus int, headIsDamaged bool, err error) {
	surplus, needed := s.Keep.surplus(chains)
	if surplus == 0 {
		return 0, false, nil
	}
	for i := surplus + needed - 1; i >= 0; i-- {
		advance, end := s.observer.Begin("verifying what is kept", chains[i].BaseBytes+chains[i].LogBytes())
		damage, err := s.verifier.chain(ctx, chains[i], advance)
		if end(); err != nil {
			return 0, false, err
		}
		if len(damage) > 0 {
			headIsDamaged = headIsDamaged || i == len(chains)-1
			s.observer.Warn(fmt.Sprintf("nothing is pruned in favour of steps %d-%d: %v", chains[i].First, chains[i].Last, errors.Join(damage...)))
		} else if needed--; needed == 0 {
			return i, headIsDamaged, nil
		}
	}
	return 0, headIsDamaged, nil
}

func (r *Repository) deleteBefore(ctx context.Context, oldest int64) error {
	err := r.deleteUnless(ctx, manifestFolder, func(name string, step int64) bool { return step >= oldest && name == manifestName(step) })
	if err != nil {
		return err
	}
	used, err := r.usedPieces(ctx)
	if err != nil {
		return err
	}
	return r.deleteUnless(ctx, pieceFolder, func(name string, _ int64) bool { return used[name] })
}

// deleteUnless goes oldest first. Later steps than the last are another writer's, and unnumbered names are not cairn's.
func (r *Repository) deleteUnless(ctx context.Context, folder string, wanted func(name string, step int64) bool) error {
	listing, err := r.dest.List(ctx, folder)
	for _, name := range listing.Names() {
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
