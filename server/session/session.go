// Package session is what the server remembers of each client: who it is, its database and
// protocol, its MULTI, and its place in the tables of watches, subscriptions and waiters.
package session

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"cairn/replication"
	"cairn/server/access"
	"cairn/server/acl"
	"cairn/server/command"
	"cairn/server/pubsub"
	"cairn/server/reply"
	"cairn/server/routing"
	"cairn/server/tracking"
	"cairn/server/transport"
	"cairn/server/waiting"
	"cairn/server/watch"
	"cairn/storage"
)

// Session is one client's state. Its plain fields belong to the goroutine that runs the client's
// commands. Others may use the atomic ones, Conn, and what Published returns.
type Session struct {
	ID int64
	// Conn is nil for a session that replays commands.
	Conn      *transport.Conn
	Connected time.Duration // The server's uptime then.
	State

	Login      access.Login
	Queue      Queue
	Watcher    watch.Watcher
	Subscriber pubsub.Subscriber
	Tracker    tracking.Tracker
	Routing    routing.Client
	// Waiter is set from when a command blocks until its reply is written.
	Waiter atomic.Pointer[waiting.Waiter]
	// Postponed is a command that waits for the end of a pause.
	Postponed [][]byte

	// Ticket was taken when the client came. Once the node has given up writes since, the client gets no more replies.
	Ticket replication.Ticket
	// Seen is the furthest position that a reply has depended on.
	Seen storage.Position

	Monitoring, IsReplica, Killed, Ended atomic.Bool
	// Feed is given the socket of a client that has become a replica.
	Feed func(net.Conn)
	// IsSentinel is set once the client has published a Sentinel's hello.
	IsSentinel bool
	// AwaitsStop keeps the socket open until the server has stopped. Its closing
	// tells the sender of SHUTDOWN that the data directory is free.
	AwaitsStop bool

	RepliesOff    bool
	RepliesToSkip int
	// BlockedSilently drops the reply of the blocked command.
	BlockedSilently bool

	// Holdings is the memory that the client was last seen to hold, for its input and for all else.
	Holdings struct{ Input, Kept atomic.Int64 }

	speaksRESP3 atomic.Bool
	attachments []Attachment
	publishing  sync.Mutex
	published   Published
}

// State is the part of a session that CLIENT LIST shows as it is.
type State struct {
	DB                                int
	RESP3                             bool // Change it with UseRESP3.
	Name, LibraryName, LibraryVersion string
	NoEvict, NoTouch                  bool
	// Closing disconnects the client after the current reply.
	Closing bool

	LastCommand                           *command.Spec
	Received, Commands, Requests, Batches int64
	// InputBytes have arrived and not been run. InputRoom is the size of their buffer.
	InputBytes, InputRoom int
}

// UseRESP3 changes the client's protocol.
func (s *Session) UseRESP3(on bool) {
	s.RESP3 = on
	s.speaksRESP3.Store(on)
}

// InSubscribedMode reports whether the client takes every reply for a message, as one does in RESP2.
func (s *Session) InSubscribedMode() bool { return !s.RESP3 && s.IsSubscriber() }

// IsSilenced reports whether CLIENT REPLY drops the next reply.
func (s *Session) IsSilenced() bool { return s.RepliesOff || s.RepliesToSkip > 0 }

// LogIn makes the client a user.
func (s *Session) LogIn(account *acl.Account) {
	s.Login.Become(account)
	// Whoever deleted the user just now may have looked for its clients already.
	s.Closing = s.Closing || account.Deleted()
}

// Any goroutine may call the methods below.

// SpeaksRESP3 is for those who push to the client.
func (s *Session) SpeaksRESP3() bool { return s.speaksRESP3.Load() }

// IsSubscriber reports whether the client has any subscription.
func (s *Session) IsSubscriber() bool { return s.Subscriber.Active() }

// Subscriptions counts them.
func (s *Session) Subscriptions() (channels, patterns, shardChannels int) {
	return s.Subscriber.Count(pubsub.Channel), s.Subscriber.Count(pubsub.Pattern), s.Subscriber.Count(pubsub.ShardChannel)
}

// Receive takes messages for a subscriber.
func (s *Session) Receive(encoded []byte, after storage.Position) { s.Conn.Push(encoded, after) }

// Push sends the client what write writes, unasked, once the log is durable up to after.
func (s *Session) Push(after storage.Position, write func(*reply.Writer)) {
	out := s.Conn.Replies.Spare()
	out.RESP3 = s.SpeaksRESP3()
	write(out)
	s.Conn.PushWriter(out, after)
}

// Kill ends the connection at once. Commands that have arrived and not begun are dropped.
func (s *Session) Kill() {
	s.Killed.Store(true)
	s.Conn.Interrupt(0)
}

// Age is how long the client has been connected.
func (s *Session) Age() time.Duration { return s.Conn.Life.Uptime() - s.Connected }

// MayStay is false for a client that has lost its user, or a channel that it listens to.
func (s *Session) MayStay(hub *pubsub.Hub) bool {
	account := s.Login.Account()
	user := account.User()
	if user.Unrestricted() || !s.IsSubscriber() {
		return !account.Deleted()
	}
	for _, kind := range []pubsub.Kind{pubsub.Channel, pubsub.Pattern, pubsub.ShardChannel} {
		for _, name := range hub.Subscriptions(&s.Subscriber, kind) {
			if !user.MayHear([]byte(name), kind == pubsub.Pattern) {
				return false
			}
		}
	}
	return true
}

// BecomeReplica ends the client's commands. Once their replies are sent, feed gets its socket.
func (s *Session) BecomeReplica(feed func(net.Conn)) {
	s.Feed, s.Closing = feed, true
	s.IsReplica.Store(true)
}
