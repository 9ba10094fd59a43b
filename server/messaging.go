package server

import (
	"sync"
	"sync/atomic"

	"cairn/conf"
	"cairn/server/pubsub"
	"cairn/storage"
)

func init() {
	addInfo("Clients", func(r *infoReport) {
		r.number("tracking_clients", r.server.messaging.tracking.clientCount.Load())
		r.number("pubsub_clients", r.server.messaging.hub.Subscribers())
	})
	addInfo("Stats", func(r *infoReport) {
		m := &r.server.messaging
		r.number("pubsub_channels", int64(m.hub.CountNames(pubsub.Channel)))
		r.number("pubsub_patterns", int64(m.hub.CountNames(pubsub.Pattern)))
		r.number("pubsubshard_channels", int64(m.hub.CountNames(pubsub.ShardChannel)))
		keys, items, prefixes := m.tracking.sizes()
		r.number("tracking_total_keys", int64(keys))
		r.number("tracking_total_items", int64(items))
		r.number("tracking_total_prefixes", int64(prefixes))
		r.number("client_output_buffer_limit_disconnections", m.slowReaders.Load())
	})
}

// messaging is the server's subscriptions and tracked keys.
type messaging struct {
	hub         pubsub.Hub
	notifier    notifier
	tracking    trackingTable
	writers     sync.Pool    // Of *reply.Writer, for outboxes.
	slowReaders atomic.Int64 // How many clients were cut off.
}

// clientMessaging is a client's.
type clientMessaging struct {
	subscriber pubsub.Subscriber
	tracker    tracker
	resp3      atomic.Bool // The client's protocol, for those who push to it.
}

func (s *Server) configureMessaging(config *conf.Config) {
	s.store.NoteParts(config.NotifiedEvents.HasAny(subkeyChannels))
	s.messaging.tracking.setLimits(config.MaxTrackedKeys, config.MaxMemory/16)
}

// announce passes on a commit's messages and events. Its keys are still locked.
func (s *Server) announce(commit storage.Commit) {
	m := &s.messaging
	m.tracking.invalidate(commit)
	if m.hub.Subscribers() == 0 {
		return
	}
	classes, events := s.config.Load().NotifiedEvents, commit.Events
	if classes == 0 {
		events = nil
	}
	if len(events)+len(commit.Messages) == 0 {
		return
	}
	if commit.Origin == 0 {
		defer m.hub.Flush() // Otherwise the client's goroutine does, before it sends its replies.
	}
	delivery := m.hub.Begin(commit.Position)
	defer delivery.End()
	announced := 0
	for _, message := range commit.Messages {
		before := min(message.EventsBefore, len(events))
		m.notifier.announce(events[announced:before], classes, delivery.Send)
		announced = before
		delivery.Send(message)
	}
	m.notifier.announce(events[announced:], classes, delivery.Send)
}

// SpeaksRESP3 may be asked by any goroutine.
func (c *client) SpeaksRESP3() bool { return c.messaging.resp3.Load() }

// Receive takes messages for a subscriber.
func (c *client) Receive(encoded []byte, after storage.Position) { c.outbox.push(encoded, after) }

func (c *client) noteProtocol() {
	if c.messaging.resp3.Load() != c.resp3 {
		c.messaging.resp3.Store(c.resp3)
	}
}

// afterRequestMessaging follows every request. Command is nil for an unknown one.
func (c *call) afterRequestMessaging(command *command) {
	c.client.noteProtocol()
	c.endTrackedRequest(command)
	if c.client.isSubscriber() {
		c.server.messaging.hub.Flush() // What it sent to itself follows this reply.
	}
}

func (c *client) releaseMessaging() {
	c.server.messaging.hub.UnsubscribeAll(&c.messaging.subscriber)
	c.server.messaging.tracking.disable(c)
}

// Any goroutine may call the methods below.

// subscriptionCounts is CLIENT LIST's sub, psub and ssub.
func (c *client) subscriptionCounts() (channels, patterns, shardChannels int) {
	s := &c.messaging.subscriber
	return s.Count(pubsub.Channel), s.Count(pubsub.Pattern), s.Count(pubsub.ShardChannel)
}

// isSubscriber is CLIENT LIST's flag P, and its type pubsub.
func (c *client) isSubscriber() bool { return c.messaging.subscriber.Active() }

// trackingFlags is those of CLIENT LIST's flags t, R and B that apply.
func (c *client) trackingFlags() string {
	options := c.messaging.tracker.options.Load()
	if options == nil {
		return ""
	}
	flags := "t"
	if c.messaging.tracker.redirectBroken.Load() {
		flags += "R"
	}
	if options.broadcast {
		flags += "B"
	}
	return flags
}

// trackingRedirect is CLIENT LIST's redir: -1 without tracking, 0 without redirection.
func (c *client) trackingRedirect() int64 {
	if options := c.messaging.tracker.options.Load(); options != nil {
		return options.redirect
	}
	return -1
}

func (c *client) outputLimit() conf.BufferLimit {
	limits := &c.server.config.Load().OutputLimits
	if c.isSubscriber() {
		return limits.PubSub
	}
	return limits.Normal
}
