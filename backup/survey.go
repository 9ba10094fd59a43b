package backup

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
)

// survey looks for a chain's missing and cut objects. It reads each manifest once, and
// pieces only where the listing gives cause, so it does not find changed content.
type survey struct {
	mu    sync.Mutex
	first int64 // The base of the chain that steps belong to.
	steps map[int64]surveyedStep
}

// surveyedStep is what a sound step had in the destination.
type surveyedStep struct {
	pieces                     []piece
	manifestBytes, storedBytes int64
}

// surveyChain finds out whether the newest chain is broken, and warns if so.
func (s *session) surveyChain(ctx context.Context) error {
	err := s.whileShipping(ctx, s.survey.newestChain)
	if s.chainIsBroken = errors.Is(err, ErrDamaged); s.chainIsBroken {
		s.observer.Warn(fmt.Sprintf("%v; taking a new base", err))
		return nil
	}
	return err
}

// newestChain fails with ErrDamaged for the first break that it finds.
func (v *survey) newestChain(ctx context.Context, r *Repository) error {
	chain := r.head.Chain
	if v.first != chain.First {
		v.first, v.steps = chain.First, map[int64]surveyedStep{}
	}
	manifests, err := r.dest.List(ctx, manifestFolder)
	if err != nil {
		return err
	}
	pieces, err := r.dest.List(ctx, pieceFolder)
	if err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for number := chain.First; number <= chain.Last && groupCtx.Err() == nil; number++ {
		group.Go(func() error { return v.step(groupCtx, r, number, manifests[manifestName(number)], pieces) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (v *survey) step(ctx context.Context, r *Repository, number, manifestBytes int64, listed Listing) error {
	v.mu.Lock()
	step, known := v.steps[number]
	v.mu.Unlock()
	if !known || step.manifestBytes != manifestBytes {
		m, err := r.manifest(ctx, number)
		if err != nil {
			return err
		}
		step = surveyedStep{m.pieces(), manifestBytes, m.StoredBytes}
	}
	total := listed.storedBytes(step.pieces)
	for _, p := range step.pieces {
		// Reading has the last word: a piece may be newer than the listing, or compressed in another way.
		if listed[p.name()] == 0 {
			if _, err := r.piece(ctx, p); err != nil {
				return err
			}
		}
	}
	if step.storedBytes != 0 && step.storedBytes != total {
		for _, p := range step.pieces {
			if _, err := r.piece(ctx, p); err != nil {
				return err
			}
		}
	}
	step.storedBytes = total
	v.mu.Lock()
	defer v.mu.Unlock()
	v.steps[number] = step
	return nil
}

// storedBytes is the space that pieces take.
func (l Listing) storedBytes(pieces []piece) (total int64) {
	for _, p := range pieces {
		total += l[p.name()]
	}
	return total
}
