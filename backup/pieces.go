package backup

import (
	"context"
	"io"
	"sync"
)

// partReader joins the parts that next gives, until that returns io.EOF.
type partReader struct {
	next   func() ([]byte, error)
	unread []byte
}

func (r *partReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 {
		part, err := r.next()
		if err != nil {
			return 0, err
		}
		r.unread = part
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// readPieces joins pieces, each of which it checks before it gives any of its bytes.
func (r *Repository) readPieces(ctx context.Context, pieces []piece, advance func(bytes int64)) io.Reader {
	return &partReader{next: func() ([]byte, error) {
		if len(pieces) == 0 {
			return nil, io.EOF
		}
		content, err := r.piece(ctx, pieces[0])
		if err == nil {
			advance(pieces[0].Bytes)
			pieces = pieces[1:]
		}
		return content, err
	}}
}

// pieceFile reads a base's file at any offset. It keeps two pieces: the one that it
// read last, and the file's end, where a table has its index.
type pieceFile struct {
	pieces []piece
	fetch  func(piece) ([]byte, error)

	mu     sync.Mutex
	cached [2]struct {
		piece
		content []byte
	}
}

func (f *pieceFile) section() *io.SectionReader { return io.NewSectionReader(f, 0, bytesOf(f.pieces)) }

func (f *pieceFile) ReadAt(p []byte, offset int64) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, wanted := range f.pieces {
		if n < len(p) && offset < wanted.Bytes {
			slot := &f.cached[min(1, len(f.pieces)-1-i)]
			if slot.piece != wanted {
				content, err := f.fetch(wanted)
				if err != nil {
					return n, err
				}
				slot.piece, slot.content = wanted, content
			}
			n += copy(p[n:], slot.content[offset:])
		}
		offset = max(0, offset-wanted.Bytes)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func bytesOf(pieces []piece) (total int64) {
	for _, p := range pieces {
		total += p.Bytes
	}
	return total
}
