package replication

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidwall/redcon"

	"cairn/storage"
)

const (
	firstRetryPause = 50 * time.Millisecond
	maxRetryPause   = time.Second
	// noRoomPause is longer, since each try costs the primary a checkpoint.
	noRoomPause = 10 * time.Second
	maxDialTime = 5 * time.Second
	// answerTime is how long an attempt may go well before the failure of the last counts as mended.
	answerTime = 500 * time.Millisecond
)

// LinkState is how far a replica has come with its primary.
type LinkState int32

const (
	// Down waits to connect again.
	Down LinkState = iota
	// Connecting dials and shakes hands.
	Connecting
	// Syncing receives a full copy.
	Syncing
	// Connected follows the log.
	Connected
)

// upstream is a node's time as the replica of one primary.
type upstream struct {
	node    *Node
	address string
	epoch   uint64
	stop    context.CancelFunc
	stopped chan struct{}
	// handover, if set, is told once how the primary took the request to take over.
	handover chan<- error
	foreign  Foreign
	retry    chan struct{} // Ends a pause.
	// hidesPlace is for a primary of the first release, which gives a copy only to a replica that it cannot resume.
	hidesPlace bool

	link                     atomic.Pointer[link]
	linkState                atomic.Int32
	downAt                   atomic.Int64 // 0 if the link has never been up.
	promotable               atomic.Bool
	keepsData                atomic.Bool  // From a stranger.
	sureAt                   atomic.Int64 // When it last knew its standing, or 0.
	isForeign                atomic.Bool
	foreignOffset            atomic.Int64
	syncBytes, syncReadBytes atomic.Int64
	failure                  atomic.Pointer[string]
	halted                   atomic.Pointer[string] // Why it follows a Redis no further.
	dialledAt                atomic.Int64           // When the current attempt got its connection, or 0.
	finishing                atomic.Bool            // The current link is to be the last.
}

func (n *Node) beginFollowing(address string, epoch uint64, handover chan<- error) {
	ctx, stop := context.WithCancel(context.Background())
	u := &upstream{node: n, address: address, epoch: epoch, stop: stop, stopped: make(chan struct{}), handover: handover, retry: make(chan struct{}, 1)}
	n.memory.update(n.log, func(m *remembered) {
		if m.InSync, m.Followers = nil, nil; m.InSyncWith != address {
			m.InSyncWith = ""
		}
		if m.Commanded != address {
			m.Commanded = ""
		}
		m.LeftRedis, m.Unready = "", nil
		u.promotable.Store(m.InSyncWith != "")
	})
	n.heard.Store(int64(n.now()))
	n.mu.Lock()
	n.epoch = epoch
	n.upstream.Store(u)
	n.role.Store(int32(Replica))
	n.reviewLocked()
	n.mu.Unlock()
	n.log.Info("following a primary", "primary", address)
	go u.run(ctx)
}

func (n *Node) stopFollowing() {
	if u := n.upstream.Load(); u != nil {
		u.stop()
		<-u.stopped
		n.upstream.Store(nil)
	}
}

// Disconnect closes a replica's link, which it then makes anew. It reports whether there was one.
func (n *Node) Disconnect() bool {
	u := n.upstream.Load()
	return u != nil && u.disconnect()
}

func (u *upstream) disconnect() bool {
	l := u.link.Swap(nil)
	if l != nil {
		l.close()
	}
	return l != nil
}

func (u *upstream) state() LinkState { return LinkState(u.linkState.Load()) }

func (u *upstream) setState(state LinkState) {
	if was := LinkState(u.linkState.Swap(int32(state))); was == Connected && state != Connected {
		u.downAt.Store(int64(u.node.now()))
	} else if was != state && state >= Syncing {
		u.forgetFailure()
	}
}

func (u *upstream) forgetFailure() {
	u.failure.Store(nil)
	u.keepsData.Store(false)
}

// currentFailure is why the link is down, or "".
func (u *upstream) currentFailure() string {
	if at := time.Duration(u.dialledAt.Load()); at != 0 && u.state() == Connecting && u.node.now()-at > answerTime {
		return "the primary has yet to answer"
	}
	if failure := u.failure.Load(); failure != nil {
		return *failure
	}
	return ""
}

func (u *upstream) run(ctx context.Context) {
	defer close(u.stopped)
	if joined := u.node.options.Joined; joined != nil {
		select {
		case <-joined:
		case <-ctx.Done():
			return
		}
	}
	logged := ""
	for pause := firstRetryPause; ; pause = min(2*pause, maxRetryPause) {
		u.setState(Connecting)
		began := time.Now()
		err := u.connect(ctx)
		if u.dialledAt.Store(0); u.state() == Connected {
			logged = ""
		}
		if errors.Is(err, errInsisted) && ctx.Err() == nil && !u.finishing.Load() {
			continue
		}
		if u.state() == Connected && time.Since(began) > maxRetryPause {
			pause = firstRetryPause
		} else if errors.Is(err, errNoRoom) || storage.IsDiskFull(err) {
			pause = noRoomPause
		}
		stranger, level := errors.Is(err, ErrStranger), slog.LevelWarn
		if u.keepsData.Store(stranger); stranger {
			if level = slog.LevelError; u.node.StandsIn() {
				err = errStrangerToStandIn
			}
		}
		if u.setState(Down); (stranger || errors.Is(err, syscall.ECONNREFUSED)) && !u.isDoubtful() {
			u.reassure() // A primary that is not running drops nobody.
		}
		if u.answerHandover(err); ctx.Err() != nil || u.finishing.Load() {
			return
		}
		text := fmt.Sprint(err)
		if u.failure.Store(&text); text != logged {
			logged = text
			u.node.log.Log(ctx, level, "the link to the primary is down", "primary", u.address, "cause", err)
		}
		if !sleep(ctx, pause, u.retry) || u.finishing.Load() {
			return
		}
	}
}

func (u *upstream) reassure() { u.sureAt.Store(int64(u.node.now())) }

// isDoubtful reports whether the primary may have dropped the replica unbeknown to it.
func (u *upstream) isDoubtful() bool {
	at := time.Duration(u.sureAt.Load())
	return at == 0 || u.node.now()-at > u.node.settings.Load().AckTimeout+maxRetryPause
}

// announcePromotion keeps a primary that is still running from going on with its
// other replicas. It gives that one a moment to take note and close the link.
func (u *upstream) announcePromotion() {
	const patience = 250 * time.Millisecond
	l := u.link.Load()
	if l == nil || u.state() != Connected || u.isForeign.Load() {
		return
	}
	deadline := time.Now().Add(patience)
	_ = l.SetWriteDeadline(deadline) // If the link is broken, there is nobody to tell.
	// A write of its own cannot fall within that of an acknowledgement.
	farewell := sender{Writer: bufio.NewWriter(l)}
	if cmp.Or(farewell.send(promotedKind, nil), farewell.Flush()) != nil {
		return
	}
	for u.link.Load() == l && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

func (u *upstream) answerHandover(err error) {
	if u.handover != nil {
		u.handover <- err
		u.handover = nil
	}
}

func (u *upstream) connect(ctx context.Context) error {
	n := u.node
	settings := n.settings.Load()
	conn, err := dial(ctx, u.address, settings)
	if err != nil {
		return err
	}
	l := n.newLink(conn, nil)
	u.link.Store(l)
	defer u.disconnect()
	defer context.AfterFunc(ctx, l.close)()
	if u.dialledAt.Store(int64(n.now())); u.finishing.Load() {
		return net.ErrClosed
	}

	if settings.Password != "" {
		args := []string{"AUTH", settings.Password}
		if settings.User != "" {
			args = []string{"AUTH", settings.User, settings.Password}
		}
		if err := l.request(args...); err != nil {
			// An answer to a command that it does not know would repeat the password.
			return fmt.Errorf("authenticate: %s", strings.ReplaceAll(err.Error(), settings.Password, "(redacted)"))
		}
	}
	err = l.request(Command)
	if err != nil && strings.HasPrefix(err.Error(), "ERR unknown command") {
		return u.followForeign(ctx, l, settings)
	} else if err != nil {
		return err
	}
	if u.isForeign.Swap(false) {
		n.store.Follow()
	}
	return u.follow(ctx, l, settings)
}

func dial(ctx context.Context, address string, settings *Settings) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: min(settings.LinkTimeout, maxDialTime)}
	if settings.TLS == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	config, err := settings.TLS()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address)
}

// request sends a command in RESP, and returns any reply but a status as an error.
func (l *link) request(args ...string) error {
	command := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		command = redcon.AppendBulkString(command, arg)
	}
	if _, err := l.Write(command); err != nil {
		return err
	}
	line, err := l.in.ReadSlice('\n')
	if err != nil || line[0] == '+' {
		return err
	}
	return errors.New(strings.TrimSpace(string(line[1:min(len(line), 256)])))
}
