package replication

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"cairn/storage"
)

var errNoRoom = errors.New("the disk is too full")

// receiveBase replaces the store's contents, once the new ones are whole.
func (u *upstream) receiveBase(ctx context.Context, l *link, h hello, w welcome) error {
	n := u.node
	u.setPromotable(false)
	u.syncBytes.Store(w.FileBytes)
	u.syncReadBytes.Store(0)
	u.setState(Syncing)
	n.log.Info("receiving a full sync", "primary", u.address, "cause", w.FullSync, "bytes", w.FileBytes)
	return n.replace(ctx, func(side storage.Options) error {
		if free, known := n.store.FreeBytes(); known && free < w.FileBytes {
			return fmt.Errorf("%w: it needs %d MB beside the old data", errNoRoom, w.FileBytes>>20+1)
		}
		err := storage.Copy(side, func(add func(string, io.Reader) error) error {
			return receiveFiles(&l.receiver, w.Files, &u.syncReadBytes, add)
		})
		if err != nil || h.Place.History == "" {
			return err
		}
		return n.keepDivergedTail(w)
	})
}

func receiveFiles(r *receiver, count int, read *atomic.Int64, add func(string, io.Reader) error) error {
	for range count {
		file, err := receiveJSON[storage.BaseFile](r, fileKind)
		if err == nil {
			err = add(file.Name, &fileReader{from: r, left: file.Bytes, read: read})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fileReader gives one file of a full sync.
type fileReader struct {
	from   *receiver
	left   int64 // In messages that have yet to come.
	unread []byte
	read   *atomic.Int64
}

func (f *fileReader) fill() (err error) {
	for len(f.unread) == 0 && err == nil {
		if f.left == 0 {
			return io.EOF
		}
		f.unread, err = f.from.expect(dataKind)
		f.read.Add(int64(len(f.unread)))
		if f.left -= int64(len(f.unread)); f.left < 0 {
			err = fmt.Errorf("%w: a file is longer than it was said to be", errProtocol)
		} else if err == io.EOF { //nolint:errorlint // Only this one would pass for the file's end.
			err = io.ErrUnexpectedEOF
		}
	}
	return err
}

func (f *fileReader) Read(p []byte) (int, error) {
	if err := f.fill(); err != nil {
		return 0, err
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

// keepDivergedTail saves the records that the node has and its new primary lacks.
func (n *Node) keepDivergedTail(w welcome) error {
	end := n.store.LogEnd()
	fork, related := forkOf(n.store.Histories(), end, w.Histories, w.End)
	if related && fork == end && w.FullSync == storage.ErrOtherHistory.Error() {
		// They share a history's id but not its records: one folder is a copy of the other.
		fork = 0
	}
	if fork = max(fork, n.store.LogStart()); !related || fork >= end {
		return nil
	}
	path, err := n.store.SaveLog(fmt.Sprintf("diverged-%.8s-%d-%d.log", n.store.PlaceOf(end).History, fork, end), fork)
	if errors.Is(err, storage.ErrLogDamaged) {
		n.log.Warn("the log ends with writes that the primary lacks, which are kept as far as they can be read", "file", path)
		return nil
	} else if err != nil {
		return fmt.Errorf("keep the diverged end of the log: %w", err)
	}
	n.log.Warn("the log ends with writes that the primary lacks, which are kept in a file", "file", path, "bytes", end-fork)
	return nil
}

// forkOf returns up to where two logs agree, if they share a history.
func forkOf(ours []storage.History, ourEnd storage.Position, theirs []storage.History, theirEnd storage.Position) (storage.Position, bool) {
	for _, h := range slices.Backward(ours) {
		if i := slices.IndexFunc(theirs, func(other storage.History) bool { return other.ID == h.ID }); i >= 0 {
			if i+1 < len(theirs) {
				theirEnd = theirs[i+1].Start
			}
			return min(ourEnd, theirEnd), true
		}
		ourEnd = h.Start
	}
	return 0, false
}
