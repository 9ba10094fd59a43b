package session

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Published is a copy of a session's state that any goroutine may read.
type Published struct {
	State
	InMulti, Paused bool
	Queued, Watched int
	QueuedBytes     int64
}

// HeldBytes is the memory of the client's input and of its queue.
func (p Published) HeldBytes() int64 { return int64(p.InputRoom) + p.QueuedBytes }

// Publish shows others the client's state. It is done before replies are sent,
// so whoever has had a reply finds its effect in CLIENT LIST.
func (s *Session) Publish() {
	watched, _ := s.Watcher.Size()
	s.publishing.Lock()
	s.published = Published{s.State, s.Queue.Open, s.Postponed != nil, s.Queue.Len(), watched, s.Queue.Bytes()}
	s.publishing.Unlock()
}

// Published returns the state as of the last Publish.
func (s *Session) Published() Published {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	return s.published
}

func (s *Session) flagLetters(p Published) string {
	tracking := s.Tracker.Options()
	var letters []byte
	for _, flag := range []struct {
		letter byte
		set    bool
	}{
		{'O', s.Monitoring.Load()}, {'S', s.IsReplica.Load()}, {'P', s.IsSubscriber()}, {'x', p.InMulti}, {'b', p.Paused || s.Waiter.Load() != nil},
		{'t', tracking != nil}, {'R', tracking != nil && s.Tracker.RedirectBroken()}, {'B', tracking != nil && tracking.Broadcast},
		{'d', s.Watcher.Touched()}, {'c', p.Closing && !s.IsReplica.Load()}, {'U', s.Conn.UnixPath() != ""},
		{'r', s.Routing.ReadOnly.Load()}, {'e', p.NoEvict}, {'T', p.NoTouch},
	} {
		if flag.set {
			letters = append(letters, flag.letter)
		}
	}
	return cmp.Or(string(letters), "N")
}

// Line returns the client's line in CLIENT LIST. No client has a reply buffer of its own,
// so rbs, rbp and obl are 0, and all unsent output is in omem.
func (s *Session) Line(p Published, argBytes int) string {
	unsent := s.Conn.UnsentBytes()
	lastCommand, queued, protocol, events := "NULL", -1, 2, "r"
	if p.LastCommand != nil {
		lastCommand = p.LastCommand.FullName
	}
	if p.InMulti {
		queued = p.Queued
	}
	if p.RESP3 {
		protocol = 3
	}
	if unsent > 0 {
		events = "rw"
	}
	var line strings.Builder
	remote, local := s.Conn.Addresses()
	channels, patterns, shardChannels := s.Subscriptions()
	fmt.Fprintf(&line, "id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d ",
		s.ID, remote, local, s.Conn.Descriptor(), p.Name, s.Age()/time.Second, s.Conn.Idle()/time.Second, s.flagLetters(p), p.DB)
	fmt.Fprintf(&line, "sub=%d psub=%d ssub=%d multi=%d watch=%d ", channels, patterns, shardChannels, queued, p.Watched)
	fmt.Fprintf(&line, "qbuf=%d qbuf-free=%d argv-mem=%d multi-mem=%d ", p.InputBytes, p.InputRoom-p.InputBytes, argBytes, p.QueuedBytes)
	fmt.Fprintf(&line, "rbs=0 rbp=0 obl=0 oll=%d omem=%d omem-shared=0 omem-unshared=%d tot-mem=%d ",
		min(1, unsent), unsent, unsent, p.HeldBytes()+unsent)
	fmt.Fprintf(&line, "events=%s cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s io-thread=0 ",
		events, lastCommand, s.Login.User().Name(), s.Tracker.Redirect(), protocol, p.LibraryName, p.LibraryVersion)
	fmt.Fprintf(&line, "tot-net-in=%d tot-net-out=%d tot-cmds=%d read-events=%d avg-pipeline-len-sum=%d avg-pipeline-len-cnt=%d",
		p.Received, s.Conn.SentBytes(), p.Commands, p.Batches, p.Requests, p.Batches)
	return line.String()
}

// CurrentLine is Line for a goroutine that runs the client's command, also a blocked one.
func (s *Session) CurrentLine() string {
	p := s.Published()
	p.Name, p.DB, p.LastCommand = s.Name, s.DB, s.LastCommand
	return s.Line(p, 0)
}
