package server

import (
	"slices"

	"cairn/codec"
	"cairn/server/pubsub"
	"cairn/storage"
)

func init() {
	const (
		asks   = pubsubFlag | loading | stale
		leaves = asks | noScript
		joins  = leaves | denyOOM
	)
	shardChannels := []keySpec{keysFrom(1, 1, keyNotKey)}
	register("pubsub", []command{
		{name: "subscribe", arity: -2, flags: joins, run: subscribe(pubsub.Channel),
			usage: "channel ...", summary: "Listens for messages on channels."},
		{name: "psubscribe", arity: -2, flags: joins, run: subscribe(pubsub.Pattern),
			usage: "pattern ...", summary: "Listens for messages on the channels that match patterns."},
		{name: "ssubscribe", arity: -2, flags: joins, keys: shardChannels, run: subscribe(pubsub.ShardChannel),
			usage: "shardchannel ...", summary: "Listens for messages on shard channels."},
		{name: "unsubscribe", arity: -1, flags: leaves, run: unsubscribe(pubsub.Channel),
			usage: "[channel ...]", summary: "Stops listening to some channels, or to all."},
		{name: "punsubscribe", arity: -1, flags: leaves, run: unsubscribe(pubsub.Pattern),
			usage: "[pattern ...]", summary: "Stops listening to some patterns, or to all."},
		{name: "sunsubscribe", arity: -1, flags: leaves, keys: shardChannels, run: unsubscribe(pubsub.ShardChannel),
			usage: "[shardchannel ...]", summary: "Stops listening to some shard channels, or to all."},
		{name: "publish", arity: 3, flags: asks | fast, mayWrite: true, run: publish(false),
			usage: "channel message", summary: "Sends a message to a channel's subscribers."},
		{name: "spublish", arity: 3, flags: asks | fast, mayWrite: true, keys: firstKey(keyNotKey), run: publish(true),
			usage: "shardchannel message", summary: "Sends a message to a shard channel's subscribers."},
		{name: "pubsub", arity: -2, summary: "Holds the commands that describe subscriptions.", subcommands: []command{
			{name: "channels", arity: -2, flags: asks, run: listChannels(pubsub.Channel),
				usage: "[pattern]", summary: "Lists the channels that have subscribers."},
			{name: "shardchannels", arity: -2, flags: asks, run: listChannels(pubsub.ShardChannel),
				usage: "[pattern]", summary: "Lists the shard channels that have subscribers."},
			{name: "numsub", arity: -2, flags: asks, run: countSubscribers(pubsub.Channel),
				usage: "[channel ...]", summary: "Counts the subscribers of channels, without those of patterns."},
			{name: "shardnumsub", arity: -2, flags: asks, run: countSubscribers(pubsub.ShardChannel),
				usage: "[shardchannel ...]", summary: "Counts the subscribers of shard channels."},
			{name: "numpat", arity: 2, flags: asks, run: countPatterns, summary: "Counts the patterns that have subscribers."},
			helpRow(),
		}},
	})
}

var allowedWhileSubscribed = []string{
	"ping", "subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe", "quit", "reset",
}

// inSubscribedMode reports whether the client takes every reply for a message, as one does in RESP2.
func (c *client) inSubscribedMode() bool { return !c.resp3 && c.isSubscriber() }

func (c *call) admitWhileSubscribed(command *command) error {
	if c.client.inSubscribedMode() && !slices.Contains(allowedWhileSubscribed, command.fullName) {
		return errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", command.fullName)
	}
	return nil
}

// pongAsMessage answers PING in subscribed mode.
func (c *call) pongAsMessage() {
	c.out.Array(2)
	c.out.BulkString("pong")
	if len(c.args) > 1 {
		c.out.Bulk(c.args[1])
	} else {
		c.out.Bulk(nil)
	}
}

func subscribe(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		if kind == pubsub.ShardChannel && c.within != topLevel {
			return replyError("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
		}
		c.client.noteProtocol() // An EXEC may have changed it.
		subscriber := &c.client.messaging.subscriber
		if subscriber.Receiver == nil {
			subscriber.Receiver = c.client
		}
		for _, name := range c.args[1:] {
			c.noteChannel(name)
			c.server.messaging.hub.Subscribe(subscriber, kind, string(name), func() { c.confirm(kind, name, true) })
		}
		c.recheckSubscription()
		return nil
	}
}

func unsubscribe(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		hub, subscriber, names := &c.server.messaging.hub, &c.client.messaging.subscriber, c.args[1:]
		if len(names) == 0 {
			names = nil
			for _, name := range hub.Subscriptions(subscriber, kind) {
				names = append(names, []byte(name))
			}
		}
		if len(names) == 0 {
			c.confirm(kind, nil, false)
		}
		for _, name := range names {
			hub.Unsubscribe(subscriber, kind, string(name))
			c.confirm(kind, name, true)
		}
		return nil
	}
}

// confirm answers for one subscription. Outside EXEC the answer is pushed, so it
// has its place among the messages, and CLIENT REPLY does not hold it back.
func (c *call) confirm(kind pubsub.Kind, name []byte, named bool) {
	channels, patterns, count := c.client.subscriptionCounts()
	if kind != pubsub.ShardChannel {
		count = channels + patterns
	}
	out := c.out
	if c.within == topLevel {
		out = c.server.spareWriter()
		defer c.client.outbox.pushWriter(out, 0)
		out.RESP3 = c.out.RESP3
	}
	out.Push(3)
	out.BulkString(c.command.name)
	out.BulkOrNull(name, named)
	out.Int(count)
}

func publish(sharded bool) func(*call) error {
	return func(c *call) error {
		message := storage.Message{Sharded: sharded, Channel: c.args[1], Payload: c.args[2]}
		c.noteMessage(message)
		c.tx.Publish(message)
		c.out.Int(c.server.messaging.hub.CountReceivers(message))
		return nil
	}
}

func listChannels(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		if len(c.args) > 3 {
			return c.errSubcommandSyntax()
		}
		names := c.server.messaging.hub.Names(kind)
		if len(c.args) == 3 {
			names = slices.DeleteFunc(names, func(name []byte) bool { return !codec.MatchGlob(c.args[2], name) })
		}
		c.out.Array(len(names))
		for _, name := range names {
			c.out.Bulk(name)
		}
		return nil
	}
}

func countSubscribers(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		c.out.Array(2 * len(c.args[2:]))
		for _, name := range c.args[2:] {
			c.out.Bulk(name)
			c.out.Int(c.server.messaging.hub.CountSubscribers(kind, name))
		}
		return nil
	}
}

func countPatterns(c *call) error {
	c.out.Int(c.server.messaging.hub.CountNames(pubsub.Pattern))
	return nil
}
