package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"cairn/storage"
)

// upload compresses and stores the pieces of one step, while the next are being read.
type upload struct {
	repository *Repository
	step       int64 // That the pieces are named for.
	ctx        context.Context
	group      *errgroup.Group
	advance    func(bytes int64)
	read       int64
	reused     int64
	stored     atomic.Int64
}

// run returns once all that fill has added is stored.
func (u *upload) run(ctx context.Context, begin beginFunc, label string, total int64, fill func() error) error {
	u.group, u.ctx = errgroup.WithContext(ctx)
	u.group.SetLimit(transfers)
	var end func()
	u.advance, end = begin(label, total)
	defer end()
	err := fill()
	return cmp.Or(u.group.Wait(), err)
}

func (u *upload) add(content []byte) piece {
	p := piece{u.step, hashOf(content), int64(len(content))}
	u.group.Go(func() error {
		stored, err := u.repository.storePiece(u.ctx, p, content)
		u.stored.Add(stored)
		return err
	})
	u.read += p.Bytes
	u.advance(p.Bytes)
	return p
}

// publishStep makes m the next step. Its chain ends where the server's log did at the given status.
func (s *session) publishStep(ctx context.Context, m *manifest, at status, u *upload) (err error) {
	r, c := s.repository, &m.Chain
	c.Last, c.Taken, c.Written, c.Histories = r.last+1, max(c.Taken, at.Clock), at.Written, at.Histories
	c.Origin, _, _ = strings.Cut(at.HistoryIDs, " ")
	m.ID, m.StorageFormat = rand.Text(), at.StorageFormat
	if r.head != nil {
		m.Previous = r.head.ID
	}
	if m.Superseded, err = r.supersededBy(ctx, at, c.First); err != nil {
		return err
	}
	manifestBytes, err := r.publish(ctx, m)
	if err == nil {
		s.hasPublished = true
		s.observer.Published(Step{m.Chain, u.read, u.stored.Load() + manifestBytes, u.reused})
	}
	return err
}

func (s *session) openLog(ctx context.Context, from Place) error {
	s.log = nil
	err := s.source.openLog(ctx, from)
	if err == nil {
		s.log = storage.NewLogCheck(from.inLog())
	}
	return err
}

// addLog extends the newest chain with the open log, up to a place that it must lead to.
func (s *session) addLog(ctx context.Context, upTo status, begin beginFunc) error {
	m := &manifest{Chain: s.repository.head.Chain}
	from, to := m.Chain.End, upTo.Place
	if to.Position != from.Position { // Records within the time that was covered show that it was not.
		from.Time = min(from.Time, upTo.Written-1)
	}
	to.Time = max(upTo.Covered, from.Time)
	m.Chain.End = to

	u, at := &upload{repository: s.repository, step: m.Chain.Last + 1}, from.Position
	records := &partReader{next: func() ([]byte, error) {
		if at >= to.Position {
			return nil, io.EOF
		}
		content, err := s.source.read(u.ctx, at, min(to.Position-at, pieceBytes), "READLOG")
		if err == nil {
			m.Log, at = append(m.Log, u.add(content)), at+pieceBytes
		}
		return content, err
	}}
	err := u.run(ctx, begin, "copying the log", to.Position-from.Position, func() error {
		return s.log.Continue(records, to.inLog(), to.Fingerprint)
	})
	if errors.Is(err, storage.ErrCorrupt) {
		return fmt.Errorf("%w: %w", errNoLog, err)
	} else if err != nil {
		return err
	}
	m.StoredBytes = u.stored.Load()
	return s.publishStep(ctx, m, upTo, u)
}
