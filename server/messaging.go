package server

import (
	"sync"
	"sync/atomic"

	"cairn/conf"
	"cairn/storage"
)

func init() {
	addInfo("Stats", func(r *infoReport) {
		r.number("client_output_buffer_limit_disconnections", r.server.messaging.slowReaders.Load())
	})
}

// messaging is the server's subscriptions and tracked keys.
type messaging struct {
	writers     sync.Pool    // Of *reply.Writer, for outboxes.
	slowReaders atomic.Int64 // How many clients were cut off.
}

// clientMessaging is a client's.
type clientMessaging struct {
	subscriptions  [3]atomic.Int32                 // To channels, patterns and shard channels.
	tracking       atomic.Pointer[trackingOptions] // Nil while tracking is off.
	redirectBroken atomic.Bool
}

// trackingOptions is what CLIENT TRACKING ON asked for. Once published it is never changed.
type trackingOptions struct {
	redirect  int64 // 0 for none.
	broadcast bool
}

// Any goroutine may call the five methods below.

// subscriptionCounts is CLIENT LIST's sub, psub and ssub.
func (c *client) subscriptionCounts() (channels, patterns, shardChannels int) {
	counts := &c.messaging.subscriptions
	return int(counts[0].Load()), int(counts[1].Load()), int(counts[2].Load())
}

// isSubscriber is CLIENT LIST's flag P, and its type pubsub.
func (c *client) isSubscriber() bool {
	channels, patterns, shardChannels := c.subscriptionCounts()
	return channels+patterns+shardChannels > 0
}

// trackingFlags is those of CLIENT LIST's flags t, R and B that apply.
func (c *client) trackingFlags() string {
	options := c.messaging.tracking.Load()
	if options == nil {
		return ""
	}
	flags := "t"
	if c.messaging.redirectBroken.Load() {
		flags += "R"
	}
	if options.broadcast {
		flags += "B"
	}
	return flags
}

// trackingRedirect is CLIENT LIST's redir: -1 without tracking, 0 without redirection.
func (c *client) trackingRedirect() int64 {
	if options := c.messaging.tracking.Load(); options != nil {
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

// announce passes on a commit's messages and events. Its keys are still locked.
func (s *Server) announce(storage.Commit) {}

func (c *call) admitWhileSubscribed(*command) error { return nil }

// trackRead follows a read-only command, while its keys are still locked.
func (c *call) trackRead() {}

// afterRequestMessaging follows every request. Command is nil for an unknown one.
func (c *call) afterRequestMessaging(*command) {}

// awaitsMessages exempts a client from the idle timeout. Any goroutine may call it.
func (c *client) awaitsMessages() bool { return false }

func (c *client) releaseMessaging() {}
