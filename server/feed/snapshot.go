package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"cairn/codec"
	"cairn/dump"
	"cairn/safefile"
	"cairn/server/saves"
	"cairn/storage"
	"cairn/storage/echo"
)

const refusalDelay = 5 * time.Second

var errDamaged = errors.New("cairn has lost data to damage, so a replica would lose that too")

func (l *link) sendOnlySnapshot(ctx context.Context) error {
	snapshot, err := l.feeds.executor.Store.Snapshot()
	if err != nil {
		_, _ = fmt.Fprintf(l, "-ERR %s\r\n", err) // The link ends either way.
		return err
	}
	return cmp.Or(l.sendSnapshot(ctx, snapshot, Place{ID: storage.NewHistoryID()}), snapshot.Close())
}

// fullSync sends a snapshot, and returns the commands that come after it.
func (l *link) fullSync(ctx context.Context) (*echo.Reader, error) {
	e := l.feeds.executor
	if e.Store.Damage().Lost {
		return nil, l.refuse(ctx, errDamaged)
	} else if isStranger(e.Store, l.From.ID) {
		return nil, l.refuse(ctx, errStranger)
	}
	snapshot, commands, err := e.Store.EchoedSnapshot(l.history.backlog, l.audience())
	if err != nil {
		return nil, err
	}
	if err = e.Node.Confirm(l.ticket, snapshot.Position()); err == nil {
		err = l.sendSnapshot(ctx, snapshot, Place{l.history.id, commands.Offset()})
	}
	if err = cmp.Or(err, snapshot.Close()); errors.Is(err, dump.ErrUnfit) {
		return commands, l.refuse(ctx, err)
	}
	l.awaitsAck = l.TakesEndMark
	return commands, err
}

// refuse tells the replica of the cause, which it returns. It first waits, since the replica asks again at once.
func (l *link) refuse(ctx context.Context, cause error) error {
	select {
	case <-time.After(min(refusalDelay, l.timeout()/2)):
		_, _ = fmt.Fprintf(l, "-NOMASTERLINK %s\r\n", codec.OneLine(cause.Error())) // The link ends either way.
	case <-ctx.Done():
	}
	return cause
}

func (l *link) sendSnapshot(ctx context.Context, snapshot *storage.Snapshot, place Place) error {
	if l.Acknowledges {
		if _, err := fmt.Fprintf(l, "+FULLRESYNC %s %d\r\n", place.ID, place.Offset); err != nil {
			return err
		}
	}
	payload := &payload{link: l, stirred: time.Now()}
	options := saves.DumpOptions(ctx, "yes", new(atomic.Int64))
	options.ForRedis, options.ForValkey = l.audience() == echo.Redis, l.IsValkey
	options.Progress = func(int64) error { return cmp.Or(context.Cause(ctx), payload.showLife()) }
	save := func(out io.Writer) (err error) {
		if l.WithoutKeys {
			return dump.SaveFunctions(out, snapshot, !l.WithoutFunctions)
		}
		_, err = dump.Save(out, snapshot, options)
		return err
	}
	if l.TakesEndMark {
		return payload.sendMarked(save)
	}
	return payload.sendSized(save)
}

// payload frames a snapshot.
type payload struct {
	link    *link
	header  string // What is yet to be sent before the first byte.
	begun   bool
	stirred time.Time
}

// showLife sends an empty line each second until the snapshot begins.
func (p *payload) showLife() (err error) {
	if !p.begun && time.Since(p.stirred) > time.Second {
		p.stirred = time.Now()
		_, err = io.WriteString(p.link, "\n")
	}
	return err
}

func (p *payload) Write(b []byte) (int, error) {
	if !p.begun {
		p.begun = true
		if _, err := io.WriteString(p.link, p.header); err != nil {
			return 0, err
		}
	}
	return p.link.Write(b)
}

// sendMarked writes straight to the socket, so that the snapshot takes neither memory nor disk.
func (p *payload) sendMarked(save func(io.Writer) error) error {
	mark := storage.NewHistoryID()
	p.header = "$EOF:" + mark + "\r\n"
	if err := save(p); err != nil {
		return err
	}
	_, err := io.WriteString(p, mark)
	return err
}

// sendSized goes through a file, to learn the length.
func (p *payload) sendSized(save func(io.Writer) error) error {
	store := p.link.feeds.executor.Store
	file, err := safefile.Nameless(store.ScratchDir())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It has been read.
	spool := &spool{out: file, store: store}
	if err := save(spool); err != nil {
		return err
	}
	p.header = fmt.Sprintf("$%d\r\n", spool.bytes)
	_, err = io.Copy(p, io.NewSectionReader(file, 0, spool.bytes))
	return err
}

// spool counts what it writes to a file, and leaves a disk that is nearly full to the data.
type spool struct {
	out   io.Writer
	store *storage.Store
	bytes int64
}

func (s *spool) Write(b []byte) (int, error) {
	if err := s.store.AdmitGrowth(); err != nil {
		return 0, err
	}
	s.bytes += int64(len(b))
	return s.out.Write(b)
}
