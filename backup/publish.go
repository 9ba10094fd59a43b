package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
)

// publish adds the next step, whose pieces must all be stored.
func (r *Repository) publish(ctx context.Context, m *manifest) (storedBytes int64, err error) {
	content, err := json.Marshal(m)
	if err != nil {
		return 0, err
	}
	name, compressed := manifestName(m.Chain.Last), encoder().EncodeAll(content, nil)
	// Looking first is all that keeps writers apart where a service has no conditional writes.
	existing, err := r.dest.Read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		if existing, err = compressed, r.dest.Create(ctx, name, compressed); errors.Is(err, fs.ErrExist) {
			existing, err = r.dest.Read(ctx, name) // A request that is sent again finds its own object.
		}
	}
	if err == nil && !bytes.Equal(existing, compressed) {
		err = ErrConflict
	}
	if err == nil {
		err = r.withdrawIfOvertaken(ctx, m)
	}
	if err != nil {
		return 0, err
	}
	if m.Chain.First != m.Chain.Last {
		r.Chains = r.Chains[:len(r.Chains)-1]
	}
	r.Chains, r.last, r.head = append(r.Chains, m.Chain), m.Chain.Last, m
	r.supersede(m.Superseded)
	return int64(len(compressed)), nil
}

// withdrawIfOvertaken deletes a manifest whose number was free only because
// another writer had used it and pruned it again. Pruning goes oldest first, so
// the step before is then gone too.
func (r *Repository) withdrawIfOvertaken(ctx context.Context, m *manifest) error {
	if r.last == 0 {
		if numbers, err := r.numbers(ctx); err != nil || len(numbers) == 1 {
			return err
		}
	} else if _, err := r.dest.Read(ctx, manifestName(r.last)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch next, err := r.manifest(ctx, m.Chain.Last+1); {
	case err == nil && next.Previous == m.ID: // Another writer has already built on it.
		return nil
	case err != nil && !errors.Is(err, ErrDamaged):
		return err
	}
	return errors.Join(ErrConflict, r.dest.Delete(ctx, manifestName(m.Chain.Last)))
}
