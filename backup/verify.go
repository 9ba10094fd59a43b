package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Verify reads everything that a restore could need. It returns all the damage
// that it finds, each with the times that are lost by it.
func (r *Repository) Verify(ctx context.Context, observer Observer) error {
	var total int64
	for _, c := range r.Chains {
		total += c.BaseBytes + c.LogBytes()
	}
	advance, end := observer.Begin("verifying", total)
	defer end()
	v := verifier{r, advance, map[piece]bool{}}
	damage := slices.Clone(r.Damage)
	for _, c := range r.Chains {
		var previous *manifest
		lost := Span{c.Start.Time, c.End.Time}
		whole := true
		for number := c.First; number <= c.Last; number++ {
			m, found, err := v.step(ctx, number, previous)
			if err != nil {
				return errors.Join(append(damage, err)...)
			}
			damage, previous = append(damage, found...), m
			if whole = whole && len(found) == 0; whole {
				lost.From = m.Chain.End.Time
			}
		}
		if !whole {
			damage = append(damage, fmt.Errorf("times from %s cannot be restored", lost))
		}
	}
	return errors.Join(damage...)
}

type verifier struct {
	*Repository
	advance func(bytes int64)
	sound   map[piece]bool // Bases share pieces, which need reading only once.
}

// step returns an error only if it could not look. The manifest is nil if that is what is damaged.
func (v verifier) step(ctx context.Context, number int64, previous *manifest) (m *manifest, damage []error, err error) {
	note := func(err error) error {
		if errors.Is(err, ErrDamaged) {
			damage, err = append(damage, err), nil
		}
		return err
	}
	if m, err = v.manifest(ctx, number); err != nil {
		err = note(err)
		return nil, damage, err
	}
	if previous != nil {
		err = note(m.checkFollows(previous))
	}
	for _, p := range m.pieces() {
		if err == nil && !v.sound[p] {
			_, err = v.piece(ctx, p)
			v.sound[p], err = err == nil, note(err)
		}
		v.advance(p.Bytes)
	}
	return m, damage, err
}
