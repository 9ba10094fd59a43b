package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// baseCopier stores a base. Each of its attempts reuses what the earlier ones stored.
type baseCopier struct {
	*session
	// continues says that the old chain leads up to the base, and past it.
	continues bool
	base      status
	upload    *upload
}

func (s *session) newBaseCopier(continues bool) *baseCopier {
	s.verifier = newVerifier(s.repository)
	return &baseCopier{session: s, continues: continues}
}

// copySoundBase returns the manifest of a base that is stored and has been checked. After
// the server has found damage in one, it asks for another.
func (c *baseCopier) copySoundBase(ctx context.Context) (m *manifest, err error) {
	for previous := ""; ; previous = err.Error() {
		if err = c.takeBase(ctx); err != nil {
			return nil, err
		}
		if c.upload == nil {
			c.upload = &upload{repository: c.repository.clone(), step: c.repository.last + 1}
		}
		err = c.whileShipping(ctx, func(ctx context.Context, r *Repository) (err error) {
			m, err = c.copyAndCheck(ctx, r)
			return err
		})
		if !errors.Is(err, errTableDamaged) {
			return m, err
		} else if err.Error() == previous {
			return nil, fmt.Errorf("%w: %w", errNoBase, err)
		}
		c.observer.Warn(fmt.Sprintf("%v; taking another base", err))
	}
}

func (c *baseCopier) takeBase(ctx context.Context) (err error) {
	if c.base, err = c.source.base(ctx); !c.continues || err != nil && !errors.Is(err, errNoBase) {
		return err
	}
	now, logErr := c.source.status(ctx, "STATUS")
	if logErr == nil {
		logErr = c.addLog(ctx, now, c.observer.Begin)
	}
	return cmp.Or(logErr, err)
}

// copyAndCheck reads the whole base back from the destination. Pieces that prove to be damaged are stored again.
func (c *baseCopier) copyAndCheck(ctx context.Context, r *Repository) (*manifest, error) {
	sizes, err := c.source.files(ctx)
	if err != nil {
		return nil, err
	}
	known, err := c.reusablePieces(ctx, r)
	if err != nil {
		return nil, err
	}
	for again := false; ; again = true {
		m, err := c.copyFiles(ctx, sizes, known)
		if err != nil {
			return nil, err
		}
		advance, end := c.observer.Begin("verifying the tables", m.Chain.BaseBytes)
		damage, err := c.verifier.base(ctx, m, advance)
		if end(); err != nil {
			return nil, err
		}
		if len(damage) == 0 {
			listing, err := r.dest.List(ctx, pieceFolder) // Only this tells the sizes of reused pieces.
			m.StoredBytes = listing.storedBytes(m.pieces())
			return m, err
		}
		if again || len(c.verifier.bad) == 0 {
			return nil, fmt.Errorf("%w, since the copy failed its check: %w", errNoBase, errors.Join(damage...))
		}
		c.observer.Warn(fmt.Sprintf("%v; copying that again", errors.Join(damage...)))
		for _, p := range m.pieces() {
			if known[p.SHA256] = p.Step; c.verifier.bad[p] {
				delete(known, p.SHA256)
			}
		}
	}
}

func (c *baseCopier) copyFiles(ctx context.Context, sizes, known map[string]int64) (*manifest, error) {
	m := &manifest{Chain: Chain{Start: c.base.Place}}
	for _, size := range sizes {
		m.Chain.BaseBytes += size
	}
	c.upload.reused = 0
	return m, c.upload.run(ctx, c.observer.Begin, "copying the tables", m.Chain.BaseBytes, func() error {
		for _, name := range slices.Sorted(maps.Keys(sizes)) {
			f := file{Name: name}
			for at := int64(0); at < sizes[name]; at += pieceBytes {
				p, err := c.copyPiece(known, name, at, min(sizes[name]-at, pieceBytes))
				if err != nil {
					return err
				}
				f.Pieces = append(f.Pieces, p)
			}
			m.Files = append(m.Files, f)
		}
		return nil
	})
}

// copyPiece transfers a part of a file, unless known has its hash.
func (c *baseCopier) copyPiece(known map[string]int64, name string, offset, count int64) (piece, error) {
	u := c.upload
	hash, err := c.source.text(u.ctx, "HASH", name, decimal(offset), decimal(count))
	if err != nil {
		return piece{}, err
	}
	if step, ok := known[hash]; ok {
		u.reused += count
		u.advance(count)
		return piece{step, hash, count}, nil
	}
	content, err := c.source.read(u.ctx, offset, count, "READ", name)
	if err != nil {
		return piece{}, err
	}
	p := u.add(content)
	if p.SHA256 != hash {
		return p, fmt.Errorf("%s was damaged on its way from the server", name)
	}
	return p, nil
}

// reusablePieces maps hashes to the step that stored them. They are those of the
// newest base, and those that an earlier attempt at this one has left.
func (c *baseCopier) reusablePieces(ctx context.Context, r *Repository) (map[string]int64, error) {
	known, step := map[string]int64{}, c.upload.step
	if c.Full {
		return known, nil
	}
	listing, err := r.dest.List(ctx, pieceFolder)
	if err != nil {
		return nil, err
	}
	for name := range listing {
		_, rest, _ := strings.Cut(name, "-")
		if hash := strings.TrimSuffix(rest, ".zst"); name == (piece{Step: step, SHA256: hash}).name() {
			known[hash] = step
		}
	}
	if r.head == nil {
		return known, nil
	}
	base, err := r.manifest(ctx, r.head.Chain.First)
	if errors.Is(err, ErrDamaged) {
		c.observer.Warn(err.Error())
		return known, nil
	} else if err != nil {
		return nil, err
	}
	for _, p := range base.pieces() {
		if _, present := listing[p.name()]; present {
			known[p.SHA256] = p.Step
		}
	}
	return known, nil
}

// publish begins a chain with the base.
func (c *baseCopier) publish(ctx context.Context, m *manifest) error {
	chain := &m.Chain
	if c.continues {
		// The old chain may end before the base was taken, as on a quiet replica. The base has the state of the time between.
		old := c.repository.head.Chain.End
		chain.Start.Time, chain.Overlap = max(c.base.Written, min(chain.Start.Time, old.Time+1)), old.Position
	}
	chain.First, chain.End = c.repository.last+1, chain.Start
	chain.End.Time = max(c.base.Covered, chain.Start.Time-1)
	return c.publishStep(ctx, m, c.base, c.upload)
}
