package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"cairn/storage"
)

// feed is a primary's side of a link.
type feed struct {
	*link
	hello   hello
	beatNow chan struct{}

	// Node.mu guards the rest.
	streaming bool // It is past any full sync.
	ack       ack
	ackedAt   time.Duration
	// goal is where the log ended at goalAt. A replica that gets there soon keeps up.
	goal   storage.Position
	goalAt time.Duration
}

func (f *feed) address() string { return net.JoinHostPort(f.hello.Host, strconv.Itoa(f.hello.Port)) }

func (f *feed) keepsUp(now time.Duration, end storage.Position, within time.Duration) bool {
	if now-f.goalAt > within {
		f.goal, f.goalAt = end, now
	}
	return f.streaming && f.ack.stamp != 0 && f.ack.durable >= f.goal
}

// Serve feeds the replica that has sent Command and been told +OK, until the link
// ends or ctx does. It closes conn.
func (n *Node) Serve(ctx context.Context, conn net.Conn) {
	f := &feed{link: n.newLink(conn, nil), beatNow: make(chan struct{}, 1)}
	defer f.close()
	defer context.AfterFunc(ctx, f.close)()
	var err error
	if f.hello, err = receiveJSON[hello](&f.receiver, helloKind); err != nil {
		n.log.Warn("a replica's handshake failed", "address", conn.RemoteAddr().String(), "error", err)
		return
	}
	if f.hello.Host == "" {
		f.hello.Host, _, _ = net.SplitHostPort(conn.RemoteAddr().String()) // A Unix socket has none.
	}
	if err := n.admit(f); err != nil {
		n.log.Debug("refused a replica", "replica", f.address(), "cause", err)
		_ = sendJSON(&f.out, welcomeKind, welcome{Refusal: err.Error()}) // The link ends either way.
		return
	}
	defer n.dismiss(f)

	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, f.close)
	acksEnded := make(chan struct{})
	go func() {
		defer close(acksEnded)
		cancel(n.receiveAcks(f))
	}()
	sendErr := n.send(ctx, f)
	cancel(sendErr)
	<-acksEnded
	switch err := context.Cause(ctx); {
	case errors.Is(sendErr, errStranger): // It comes again every second.
	case errors.Is(err, storage.ErrLogTrimmed) && n.Role() == Primary:
		n.log.Error("a replica is so far behind that its log has been given up, and it needs a full sync", "replica", f.address(), "limit", "16 GB")
	default:
		n.log.Info("the link to a replica has ended", "replica", f.address(), "cause", err)
	}
}

func (n *Node) admit(f *feed) error {
	h := f.hello
	if h.Handover {
		if err := n.takeOver(h); err != nil {
			return err
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	u := n.upstream.Load()
	switch err := n.identity(n.epoch).mismatch(h.identity); {
	case n.term == nil && n.inCluster():
		return ErrReadOnly
	case err != nil:
		return err
	case n.term == nil && (u == nil || u.state() != Connected):
		return errors.New("the primary is itself a replica, whose link is down")
	case h.Databases < n.store.Databases():
		return fmt.Errorf("the primary has %d databases, the replica only %d", n.store.Databases(), h.Databases)
	}
	if earlier := n.feeds[h.ID]; earlier != nil {
		earlier.close()
	}
	n.feeds[h.ID], f.ackedAt = f, n.now()
	n.reviewLocked()
	return nil
}

func (n *Node) dismiss(f *feed) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.feeds[f.hello.ID] == f {
		delete(n.feeds, f.hello.ID)
		n.reviewLocked()
	}
}

func (n *Node) receiveAcks(f *feed) error {
	for {
		k, payload, err := f.next()
		switch {
		case err != nil:
			return err
		case k == promotedKind:
			n.notePromotion(f.hello.ID)
			return errors.New("it is being promoted")
		case k != ackKind:
			return fmt.Errorf("%w: a message of kind %q from a replica", errProtocol, k)
		}
		a, err := parseAck(payload)
		if err != nil {
			return err
		}
		if a.durable > n.store.LogEnd() || a.stamp > n.now() {
			return fmt.Errorf("%w: it acknowledges what was never sent", errProtocol)
		}
		n.mu.Lock()
		if f.ackedAt = n.now(); f.streaming && a.stamp != 0 && n.feeds[f.hello.ID] == f {
			f.ack = a
			n.credit(f)
			n.publish()
		}
		n.mu.Unlock()
	}
}

// resume opens the log where a replica's ends, if this one continues that.
func (n *Node) resume(h hello) (*storage.LogReader, error) {
	if _, _, err := n.store.SyncLog(); err != nil {
		return nil, err
	}
	log, err := n.store.ReadLog(h.Place)
	if err != nil {
		return nil, err
	}
	ours, err := n.store.Fingerprint(h.Place.Position)
	if err == nil && ours != "" && h.Fingerprint != "" && ours != h.Fingerprint {
		err = storage.ErrOtherHistory
	}
	if err != nil {
		log.Close()
		return nil, err
	}
	return log, nil
}

func (n *Node) send(ctx context.Context, f *feed) error {
	w := welcome{identity: f.hello.identity, Folder: n.folder(), Start: f.hello.Place.Position}
	log, err := n.resume(f.hello)
	switch {
	case err == nil:
		n.counters.resumes.Add(1)
		n.log.Info("a replica resumes", "replica", f.address(), "position", w.Start)
		n.noteHolding(f, w.Start)
		defer log.Close()
		err = sendJSON(&f.out, welcomeKind, w)
	case errors.Is(err, storage.ErrOtherHistory) && n.isStrangerTo(f.hello):
		return n.turnAway(f)
	case errors.Is(err, storage.ErrOtherHistory) || errors.Is(err, storage.ErrLogTrimmed):
		w.FullSync = err.Error()
		n.noteHolding(f, 0)
		if log, err = n.sendBase(f, w); log != nil {
			defer log.Close()
		}
	}
	if err != nil {
		return err
	}
	n.mu.Lock()
	f.streaming, f.goal, f.goalAt = true, n.store.LogEnd(), n.now()
	n.reviewLocked()
	n.mu.Unlock()
	return n.stream(ctx, f, log)
}

// noteHolding takes a member that has come back with less than it had for out of sync.
func (n *Node) noteHolding(f *feed, position storage.Position) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if t := n.term; t != nil {
		if m := t.members[f.hello.ID]; m != nil && (position == 0 || position < m.acked) {
			m.owed = n.store.LogEnd()
		}
	}
}

// sendBase returns the log that follows the base, which has been kept meanwhile.
func (n *Node) sendBase(f *feed, w welcome) (*storage.LogReader, error) {
	base, err := n.store.Base()
	if err != nil {
		return nil, err
	}
	log := base.Log
	base.Log = nil
	w.Start, w.Files, w.Histories, w.End = base.Place.Position, len(base.Files), n.store.Histories(), n.store.LogEnd()
	for _, file := range base.Files {
		w.FileBytes += file.Bytes
	}
	n.counters.fullSyncs.Add(1)
	if slices.ContainsFunc(w.Histories, func(h storage.History) bool { return h.ID == f.hello.Place.History }) {
		n.counters.failedResumes.Add(1)
	}
	n.log.Info("a replica gets a full sync", "replica", f.address(), "cause", w.FullSync, "bytes", w.FileBytes)
	err = sendJSON(&f.out, welcomeKind, w)
	buffer := make([]byte, maxPayloadBytes)
	for _, file := range base.Files {
		if err == nil {
			err = f.sendFile(base, file, buffer)
		}
	}
	return log, cmp.Or(err, f.out.Flush(), base.Close())
}

func (f *feed) sendFile(base *storage.Base, file storage.BaseFile, buffer []byte) error {
	content, err := base.Open(file.Name)
	if err != nil {
		return err
	}
	err = sendJSON(&f.out, fileKind, file)
	for left := file.Bytes; left > 0 && err == nil; left -= int64(len(buffer)) {
		part := buffer[:min(left, int64(len(buffer)))]
		if _, err = io.ReadFull(content, part); err == nil {
			err = f.out.send(dataKind, part)
		}
	}
	return cmp.Or(err, content.Close())
}

// stream sends each group as soon as the operating system has it, so that the
// replica's sync runs beside the primary's.
func (n *Node) stream(ctx context.Context, f *feed, log *storage.LogReader) error {
	written := log.FollowWrites()
	beats := time.NewTimer(0)
	defer beats.Stop()
	var records []byte
	for beat := true; ; {
		var err error
		if beat {
			n.store.FlushLog()
			beats.Reset(n.settings.Load().Heartbeat)
			_ = f.out.sendHeartbeat(n.heartbeatFor(f)) // An error comes again.
		}
		if len(records) == 0 {
			if records, err = log.Next(); err != nil {
				return err
			}
		}
		if part := records[:min(len(records), maxPayloadBytes)]; len(part) > 0 {
			if err := f.out.send(logKind, part); err != nil {
				return err
			}
			select {
			case <-beats.C:
				beat = true
			default:
				beat = false
			}
			records = records[len(part):]
			continue
		}
		if err := f.out.Flush(); err != nil {
			return err
		}
		select {
		case <-written:
			beat = false
		case <-beats.C:
			beat = true
		case <-f.beatNow:
			beat = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (n *Node) heartbeatFor(f *feed) heartbeat {
	n.mu.Lock()
	defer n.mu.Unlock()
	settings := n.settings.Load()
	b := heartbeat{stamp: max(1, n.now()), lease: settings.Lease}
	if n.isInSync(f) {
		b.standing = inSync
	} else if n.term != nil && settings.Async {
		b.standing = noSet
	}
	return b
}

// isInSync needs n.mu.
func (n *Node) isInSync(f *feed) bool {
	if n.term == nil {
		return false
	}
	m := n.term.members[f.hello.ID]
	return m != nil && m.inSync()
}
