package replication

import (
	"bufio"
	"context"
	"errors"
	"net"

	"cairn/storage"
)

// Foreign follows a Redis or a Valkey. It writes through ordinary transactions, and
// through ForeignLink.Replace, while clients may only read and nothing expires unasked.
type Foreign interface {
	// Follow uses one connection until that fails or ctx ends, which also closes it.
	// It is then called again with the next, unless the node has taken another role.
	// It returns ErrStranger if it keeps the data from a primary that lacks it.
	Follow(ctx context.Context, link *ForeignLink) error
}

// ForeignLink is an authenticated connection without deadlines, on which no reply is outstanding.
type ForeignLink struct {
	Conn net.Conn
	// In reads Conn, and notes that the primary was heard. A read fails after Settings.LinkTimeout of silence.
	In       *bufio.Reader
	Address  string
	Settings Settings
	// NeedsCopy says that the data is damaged, and must be replaced. The link ends when that becomes so.
	NeedsCopy bool

	upstream *upstream
}

// ForeignPlace is a place in the stream of one run of a Redis.
type ForeignPlace struct {
	Run, ID string
	Offset  int64
}

// Report gives INFO and ROLE the link's state, and how far the primary's stream has been applied. It is cheap.
func (l *ForeignLink) Report(state LinkState, offset int64) {
	u := l.upstream
	u.foreignOffset.Store(offset)
	u.setState(state)
	u.promotable.Store(u.promotable.Load() || state == Connected)
}

// Remember records of which place the data is a copy, where damage to the data does not reach.
func (l *ForeignLink) Remember(p ForeignPlace) {
	l.upstream.noteFollowed("", p.Run, storage.Place{History: p.ID, Position: storage.Position(p.Offset)})
}

// Remembered is the zero place unless the data is a copy of a Redis's.
func (l *ForeignLink) Remembered() ForeignPlace {
	if f := l.upstream.node.memory.read().Followed; f.Folder == "" {
		return ForeignPlace{f.Run, f.Synced.History, int64(f.Synced.Position)}
	}
	return ForeignPlace{}
}

// MayDiscardData reports whether a snapshot may replace the data even if it lacks some. The follower's own global does not count.
func (l *ForeignLink) MayDiscardData(ownGlobal string) bool {
	return l.upstream.mayDiscardData(ownGlobal)
}

// Replace is Store.Replace.
func (l *ForeignLink) Replace(ctx context.Context, build func(storage.Options) error) error {
	return l.upstream.node.replace(ctx, build)
}

// Halt shows why the node follows no further, and returns what Follow should once Insist or another role ends that.
func (l *ForeignLink) Halt(ctx context.Context, cause error) error {
	u, text := l.upstream, cause.Error()
	u.setState(Down)
	u.failure.Store(&text)
	u.halted.Store(&text)
	for u.halted.Load() != nil && !u.finishing.Load() && sleep(ctx, forever, u.retry) {
	}
	return errInsisted
}

var errInsisted = errors.New("REPLICAOF asks for a new copy")

func (u *upstream) followForeign(ctx context.Context, l *link, settings *Settings) error {
	n := u.node
	if n.options.NewForeign == nil || n.inCluster() {
		return errors.New("the primary is not a cairn")
	}
	if u.foreign == nil {
		u.foreign = n.options.NewForeign()
	}
	l.heard = &n.heard
	u.isForeign.Store(true)
	u.sureAt.Store(int64(forever))
	n.store.Lead()
	lost := n.hasLostData()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go n.closeAtLoss(watching, l, lost)
	return u.foreign.Follow(ctx, &ForeignLink{Conn: l.Conn, In: l.in, Address: u.address, Settings: *settings, NeedsCopy: lost, upstream: u})
}

// closeAtLoss ends a link when the store comes to have lost data.
func (n *Node) closeAtLoss(ctx context.Context, l *link, lost bool) {
	for {
		changed, before := n.store.DamageChanged(), lost
		if lost = n.hasLostData(); lost && !before {
			l.close()
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// finishForeign comes before a promotion. It has all that a Redis has sent applied, though not a snapshot.
func (u *upstream) finishForeign() {
	if state := u.state(); u.isForeign.Load() && (state == Connected || state == Down) {
		u.finishing.Store(true)
		u.disconnect()
		signal(u.retry)
		<-u.stopped
	}
}

// followedRedis is the address of the node's primary if that is a Redis, or was when it last answered.
func (n *Node) followedRedis() string {
	u, last := n.upstream.Load(), n.memory.read().Followed
	if u != nil && (u.isForeign.Load() || last.Address == u.address && last.Folder == "") {
		return u.address
	}
	return ""
}
