package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// upload compresses and stores the pieces of one step, while the next are being read.
type upload struct {
	dest         Destination
	step         int64
	ctx          context.Context
	group        *errgroup.Group
	advance      func(bytes int64)
	read, reused int64
	stored       atomic.Int64
}

func (u *upload) add(content []byte) piece {
	p := piece{u.step, hashOf(content), int64(len(content))}
	u.group.Go(func() error {
		compressed := encoder().EncodeAll(content, nil)
		u.stored.Add(int64(len(compressed)))
		return ignoreExisting(u.dest.Create(u.ctx, p.name(), compressed))
	})
	u.read += p.Bytes
	u.advance(p.Bytes)
	return p
}

// addStep has fill store the pieces of a step and enter them in m, and then publishes m.
func (s *session) addStep(ctx context.Context, m *manifest, label string, total int64, fill func(*upload) error) error {
	u := &upload{dest: s.repository.dest, step: m.Chain.Last}
	u.group, u.ctx = errgroup.WithContext(ctx)
	u.group.SetLimit(transfers)
	var end func()
	u.advance, end = s.observer.Begin(label, total)
	err := fill(u)
	err = cmp.Or(u.group.Wait(), err)
	if end(); err != nil {
		return err
	}
	if m.ID = rand.Text(); s.repository.head != nil {
		m.Previous = s.repository.head.ID
	}
	manifestBytes, err := s.repository.publish(ctx, m)
	if err == nil {
		s.observer.Published(Step{m.Chain, u.read, u.stored.Load() + manifestBytes, u.reused})
	}
	return err
}

// addLog extends the newest chain with the open log, up to a place.
func (s *session) addLog(ctx context.Context, upTo status) error {
	m := &manifest{Chain: s.repository.head.Chain, StorageFormat: upTo.StorageFormat}
	from, to := m.Chain.End, upTo.Place
	to.Time = max(to.Time, from.Time) // The server's clock may have been set back.
	m.Chain.Last, m.Chain.End = m.Chain.Last+1, to
	return s.addStep(ctx, m, "copying the log", to.Position-from.Position, func(u *upload) error {
		for at := from.Position; at < to.Position; at += pieceBytes {
			content, err := s.source.read(u.ctx, at, min(to.Position-at, pieceBytes), "READLOG")
			if err != nil {
				return err
			}
			m.Log = append(m.Log, u.add(content))
		}
		return nil
	})
}

// addBase begins a chain with the base that the connection holds, and leaves the log open at its place.
func (s *session) addBase(ctx context.Context, base status) error {
	sizes, err := s.source.files(ctx)
	if err != nil {
		return err
	}
	number := s.repository.last + 1
	known, err := s.reusablePieces(ctx, number)
	if err != nil {
		return err
	}
	m := &manifest{Chain: Chain{First: number, Last: number, Start: base.Place, End: base.Place}, StorageFormat: base.StorageFormat}
	for _, size := range sizes {
		m.Chain.BaseBytes += size
	}
	err = s.addStep(ctx, m, "copying the tables", m.Chain.BaseBytes, func(u *upload) error {
		for _, name := range slices.Sorted(maps.Keys(sizes)) {
			f := file{Name: name}
			for at := int64(0); at < sizes[name]; at += pieceBytes {
				p, err := s.copyPiece(u, known, name, at, min(sizes[name]-at, pieceBytes))
				if err != nil {
					return err
				}
				f.Pieces = append(f.Pieces, p)
			}
			m.Files = append(m.Files, f)
		}
		return nil
	})
	if err == nil {
		err = s.source.openLog(ctx, base.Place)
	}
	if err == nil {
		_, err = s.source.text(ctx, "ENDBASE")
	}
	return err
}

// copyPiece transfers a part of a file, unless known has its hash.
func (s *session) copyPiece(u *upload, known map[string]int64, name string, offset, count int64) (piece, error) {
	hash, err := s.source.text(u.ctx, "HASH", name, decimal(offset), decimal(count))
	if err != nil {
		return piece{}, err
	}
	if step, ok := known[hash]; ok {
		u.reused += count
		u.advance(count)
		return piece{step, hash, count}, nil
	}
	content, err := s.source.read(u.ctx, offset, count, "READ", name)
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
// newest base, and those that an interrupted attempt at this step has left.
func (s *session) reusablePieces(ctx context.Context, step int64) (map[string]int64, error) {
	known, r := map[string]int64{}, s.repository
	if s.Full {
		return known, nil
	}
	names, err := r.dest.List(ctx, pieceFolder)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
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
		s.observer.Warn(err.Error())
		return known, nil
	} else if err != nil {
		return nil, err
	}
	for _, p := range base.pieces() {
		if _, present := slices.BinarySearch(names, p.name()); present {
			known[p.SHA256] = p.Step
		}
	}
	return known, nil
}
