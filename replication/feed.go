package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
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
	streaming bool    // It is past any full sync.
	damaged   bool    // It has said so, and has had no copy since.
	formats   formats // As it last said.
	ack       ack
	ackedAt   time.Duration
	// goal is where the log ended at goalAt. A replica that gets there soon keeps up.
	goal   storage.Position
	goalAt time.Duration
}

func (f *feed) address() string { return net.JoinHostPort(f.hello.Host, strconv.Itoa(f.hello.Port)) }

// hasResigned reports whether the replica knows that it is not in the in-sync set.
func (f *feed) hasResigned() bool { return f.hello.Async || f.damaged }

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
		_ = f.refuse(err) // It is logged already.
		return
	}
	defer n.dismiss(f)
	n.rememberAddresses()
	n.noteFollower(f.hello.ID)
	n.noteFormats(f, f.hello.formats)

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
	case errors.Is(sendErr, ErrStranger) || errors.Is(sendErr, errPrimaryDamaged): // It comes again every second.
	case errors.Is(err, storage.ErrLogDamaged):
		n.log.Warn("the log that a replica needs is damaged, so it gets a full sync", "replica", f.address())
	case errors.Is(err, storage.ErrLogTrimmed) && n.Role() == Primary:
		n.log.Error("a replica is so far behind that its log has been given up, and it needs a full sync", "replica", f.address(), "limit", "16 GB")
	default:
		n.log.Info("the link to a replica has ended", "replica", f.address(), "cause", err)
	}
}

// refuse tells the replica of the cause, which it returns.
func (f *feed) refuse(cause error) error {
	_ = sendJSON(&f.out, welcomeKind, welcome{Refusal: cause.Error()}) // The link ends either way.
	return cause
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
	switch err := cmp.Or(n.identity(n.epoch).mismatch(h.identity), h.requireReadable(n.store.Format())); {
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
	if t := n.term; t != nil && t.members[h.ID] != nil {
		t.members[h.ID].address = f.address()
	}
	n.feeds[h.ID], f.ackedAt, f.damaged, f.formats = f, n.now(), h.Damaged, h.formats
	n.reviewLocked()
	return nil
}

func (n *Node) dismiss(f *feed) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.feeds[f.hello.ID] == f {
		delete(n.feeds, f.hello.ID)
		n.noteAbsence(f.hello.ID)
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
		case k == acceptsKind:
			accepts, err := parseNumber[storage.Format](payload)
			if err != nil {
				return err
			}
			n.noteFormats(f, formats{f.hello.Reads, accepts})
			continue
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

// whyNotResumed is why a replica whose log this one continues is to have a full sync all the same, or nil.
func (n *Node) whyNotResumed(h hello) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.unfed[h.ID]:
		return errLogUnreadable
	case h.Damaged && !n.hasLostData():
		return errReplicaDamaged
	}
	return nil
}

// welcome answers the hello, and sends a base if need be. It returns the log that is to follow.
func (n *Node) welcome(f *feed) (*storage.LogReader, error) {
	h := f.hello
	if n.StandsIn() && h.Loyalty.Folder != "" {
		return nil, n.turnAway(f)
	}
	w := welcome{identity: h.identity, formats: n.formats(), Folder: n.folder(), Run: n.run(), Start: h.Place.Position, Damaged: n.hasLostData()}
	log, err := n.resume(h)
	switch {
	case err == nil:
		if err = n.whyNotResumed(h); err != nil {
			log.Close()
			break
		}
		n.counters.resumes.Add(1)
		n.log.Info("a replica resumes", "replica", f.address(), "position", w.Start)
		n.noteHolding(f, w.Start)
		return log, sendJSON(&f.out, welcomeKind, w)
	case errors.Is(err, storage.ErrOtherHistory) && n.isStrangerTo(h):
		return nil, n.turnAway(f)
	case !errors.Is(err, storage.ErrOtherHistory) && !errors.Is(err, storage.ErrLogTrimmed):
		return nil, err
	}
	if w.Damaged {
		return nil, f.refuse(errPrimaryDamaged)
	}
	w.FullSync = err.Error()
	n.noteHolding(f, 0)
	if log, err = n.sendBase(f, w); err == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		f.damaged = false
		delete(n.unfed, h.ID)
	}
	return log, err
}

func (n *Node) send(ctx context.Context, f *feed) error {
	log, err := n.welcome(f)
	if log != nil {
		defer log.Close()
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
		return nil, f.refuse(err)
	}
	if err := f.hello.requireReadable(base.Format); err != nil { // The format has changed since it was admitted.
		return nil, errors.Join(f.refuse(err), base.Close())
	}
	log := base.Log
	base.Log = nil
	w.Start, w.Files, w.Histories, w.End = base.Position, len(base.Files), n.store.Histories(), n.store.LogEnd()
	for _, file := range base.Files {
		w.FileBytes += file.Bytes
	}
	n.counters.fullSyncs.Add(1)
	if n.hasHistory(f.hello.Place.History) {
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
