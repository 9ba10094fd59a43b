package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"cairn/storage"
)

// Verify reads everything that a restore could need, and checks its content. It returns
// all the damage that it finds, each with the times that are lost by it.
func (r *Repository) Verify(ctx context.Context, observer Observer) error {
	var total int64
	for _, c := range r.Chains {
		total += c.BaseBytes + c.LogBytes()
	}
	advance, end := observer.Begin("verifying", total)
	defer end()
	v, damage := newVerifier(r), slices.Clone(r.Damage)
	for _, c := range r.Chains {
		found, err := v.chain(ctx, c, advance)
		if damage = append(damage, found...); err != nil {
			return errors.Join(append(damage, err)...)
		}
	}
	return errors.Join(damage...)
}

// verifier's methods return the damage that they find, and an error only if they could not look.
type verifier struct {
	repository *Repository
	// sound has the files that have passed, by their pieces. Bases share most of them.
	sound map[string]bool
	bad   map[piece]bool
}

func newVerifier(r *Repository) *verifier {
	return &verifier{&Repository{dest: r.dest}, map[string]bool{}, map[piece]bool{}}
}

func (v *verifier) chain(ctx context.Context, c Chain, advance func(bytes int64)) (damage []error, err error) {
	var previous *manifest
	var log *storage.LogCheck
	lost := c.Covered()
	for number := c.First; number <= c.Last; number++ {
		var found []error
		m, err := v.repository.restorableManifest(ctx, number)
		switch {
		case errors.Is(err, ErrDamaged):
			found, err = []error{err}, nil
		case err != nil:
		case number == c.First:
			found, err = v.base(ctx, m, advance)
		case previous == nil:
			found, err = v.pieces(ctx, m.Log)
		default:
			found, err = v.log(ctx, m, previous, log, advance)
		}
		if damage, previous = append(damage, found...), m; err != nil {
			return damage, err
		}
		if m != nil && (log == nil || len(found) > 0) {
			log = storage.NewLogCheck(m.Chain.End.inLog())
		} else if m == nil {
			log = nil
		}
		if len(damage) == 0 {
			lost.From = max(lost.From, m.Chain.End.Time)
		}
	}
	if len(damage) > 0 && !lost.IsEmpty() {
		damage = append(damage, fmt.Errorf("times from %s cannot be restored", lost))
	}
	return damage, nil
}

// base checks every block of the tables, and that they open at the chain's start.
func (v *verifier) base(ctx context.Context, m *manifest, advance func(bytes int64)) (damage []error, err error) {
	var unread error // What kept a check from looking.
	open := func(files ...file) storage.StoredBase {
		base := storage.StoredBase{}
		for _, f := range files {
			base[f.Name] = (&pieceFile{pieces: f.Pieces, fetch: func(p piece) ([]byte, error) {
				content, err := v.repository.piece(ctx, p)
				if !errors.Is(err, ErrDamaged) {
					unread = cmp.Or(unread, err)
				}
				return content, err
			}}).section()
		}
		return base
	}
	name := "the base at " + m.Chain.Start.Time.String()
	for _, f := range m.Files {
		var found []error
		key := fmt.Sprint(f.Pieces)
		switch {
		case v.sound[key]:
		case !storage.IsTable(f.Name):
			found, err = v.pieces(ctx, f.Pieces)
		default:
			if cause := open(f).CheckTable(ctx, f.Name); cause != nil && unread == nil {
				found, err = v.blame(ctx, f.Pieces, name, cause)
			}
		}
		if damage, err = append(damage, found...), cmp.Or(unread, err); err != nil {
			return damage, err
		}
		v.sound[key] = len(found) == 0
		advance(bytesOf(f.Pieces))
	}
	if len(damage) > 0 {
		return damage, nil
	}
	if cause := open(m.Files...).CheckPlace(m.Chain.Start.inLog()); cause != nil && unread == nil {
		damage = append(damage, damaged(name, cause))
	}
	return damage, unread
}

// log checks that a step's records decode, and lead from the end of the step before to its own.
func (v *verifier) log(ctx context.Context, m, previous *manifest, log *storage.LogCheck, advance func(bytes int64)) ([]error, error) {
	if cause := m.checkFollows(previous); cause != nil {
		damage, err := v.pieces(ctx, m.Log)
		return append(damage, cause), err
	}
	err := log.Continue(v.repository.readPieces(ctx, m.Log, advance), m.Chain.End.inLog(), m.Chain.End.Fingerprint)
	if errors.Is(err, ErrDamaged) || errors.Is(err, storage.ErrCorrupt) {
		return v.blame(ctx, m.Log, manifestName(m.Chain.Last), err)
	}
	return nil, err
}

// blame names the damaged pieces behind a failed check. If there are none, the content was wrong when it was stored.
func (v *verifier) blame(ctx context.Context, pieces []piece, name string, cause error) ([]error, error) {
	damage, err := v.pieces(ctx, pieces)
	if err == nil && len(damage) == 0 {
		damage = append(damage, damaged(name, cause))
	}
	return damage, err
}

func (v *verifier) pieces(ctx context.Context, pieces []piece) (damage []error, err error) {
	for _, p := range pieces {
		if _, err := v.repository.piece(ctx, p); errors.Is(err, ErrDamaged) {
			damage, v.bad[p] = append(damage, err), true
		} else if err != nil {
			return damage, err
		}
	}
	return damage, nil
}
