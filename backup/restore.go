package backup

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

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
	read := func(pieces []piece) *pieceReader {
		return &pieceReader{ctx: ctx, repository: r, advance: advance, pieces: pieces}
	}
	log, step := read(nil), base
	log.more = func() ([]piece, error) {
		if step.Chain.Last == chain.Last || step.Chain.End.Time > at {
			return nil, io.EOF
		}
		next, err := r.restorableManifest(ctx, step.Chain.Last+1)
		if err != nil {
			return nil, err
		}
		err, step = next.checkFollows(step), next
		return next.Log, err
	}
	return min(at, chain.End.Time), storage.Restore(into, storage.Restoration{
		Log: func(replay *storage.Replay) error {
			_, err := replay.Apply(log, int64(at))
			return err
		},
		Base: func(add func(name string, content io.Reader) error) error {
			for _, f := range base.Files {
				if err := add(f.Name, read(f.Pieces)); err != nil {
					return err
				}
			}
			return nil
		},
	})
}

func (r *Repository) chainAt(at Time) (Chain, error) {
	if at == Latest && r.head != nil {
		return r.head.Chain, nil
	}
	for _, c := range slices.Backward(r.Chains) {
		if c.Start.Time <= at && at <= c.End.Time {
			return c, nil
		}
	}
	covered := "nothing"
	if len(r.Chains) > 0 {
		var spans []string
		for _, span := range r.Covered() {
			spans = append(spans, "\n  "+span.String())
		}
		covered = "these times:" + strings.Join(spans, "")
	}
	if at == Latest {
		return Chain{}, fmt.Errorf("the latest state cannot be restored: %w\n%s covers %s", r.Damage[0], r.dest, covered)
	}
	return Chain{}, fmt.Errorf("%s cannot be restored: %s covers %s", at, r.dest, covered)
}

func (r *Repository) restorableManifest(ctx context.Context, number int64) (*manifest, error) {
	m, err := r.manifest(ctx, number)
	if err == nil && m.StorageFormat > storage.FormatVersion {
		return nil, fmt.Errorf("the backup holds storage format %d, but this cairn reads only up to format %d: upgrade cairn", m.StorageFormat, storage.FormatVersion)
	}
	return m, err
}

// pieceReader joins pieces, each of which it checks before it gives any of its bytes.
type pieceReader struct {
	ctx        context.Context
	repository *Repository
	advance    func(bytes int64)
	pieces     []piece
	more       func() ([]piece, error) // If set, it gives further pieces until io.EOF.
	unread     []byte
}

func (r *pieceReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 {
		switch {
		case len(r.pieces) > 0:
			r.unread, err = r.repository.piece(r.ctx, r.pieces[0])
			r.pieces = r.pieces[1:]
			r.advance(int64(len(r.unread)))
		case r.more != nil:
			r.pieces, err = r.more()
		default:
			err = io.EOF
		}
		if err != nil {
			return 0, err
		}
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Span is a stretch of time, with both its ends.
type Span struct{ From, To Time }

func (s Span) String() string { return fmt.Sprintf("%s to %s", s.From, s.To) }

// Covered gives the times that can be restored, oldest first.
func (r *Repository) Covered() []Span {
	var spans []Span
	for _, c := range r.Chains {
		if last := len(spans) - 1; last >= 0 && spans[last].From <= c.Start.Time && c.Start.Time <= spans[last].To+1 {
			spans[last].To = max(spans[last].To, c.End.Time)
		} else {
			spans = append(spans, Span{c.Start.Time, c.End.Time})
		}
	}
	return spans
}
