// Package messaging has the commands of Pub/Sub.
package messaging

import (
	"slices"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/pubsub"
	"cairn/server/reply"
	"cairn/storage"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec {
	const (
		asks   = command.PubSub | command.Loading | command.Stale
		leaves = asks | command.NoScript
		joins  = leaves | command.DenyOOM
	)
	shardChannels := []command.KeySpec{command.KeysFrom(1, 1, command.KeyNotKey)}
	return command.Group("pubsub", []command.Spec{
		{Name: "subscribe", Arity: -2, Flags: joins, WhileSubscribed: true, Channels: joinedChannels, Run: executor.Bind(subscribe(pubsub.Channel)),
			Usage: "channel ...", Summary: "Listens for messages on channels."},
		{Name: "psubscribe", Arity: -2, Flags: joins, WhileSubscribed: true, Channels: joinedPatterns, Run: executor.Bind(subscribe(pubsub.Pattern)),
			Usage: "pattern ...", Summary: "Listens for messages on the channels that match patterns."},
		{Name: "ssubscribe", Arity: -2, Flags: joins, Keys: shardChannels, WhileSubscribed: true, Channels: joinedChannels,
			Run:   executor.Bind(subscribe(pubsub.ShardChannel)),
			Usage: "shardchannel ...", Summary: "Listens for messages on shard channels."},
		{Name: "unsubscribe", Arity: -1, Flags: leaves, WhileSubscribed: true, Run: executor.Bind(unsubscribe(pubsub.Channel)),
			Usage: "[channel ...]", Summary: "Stops listening to some channels, or to all."},
		{Name: "punsubscribe", Arity: -1, Flags: leaves, WhileSubscribed: true, Run: executor.Bind(unsubscribe(pubsub.Pattern)),
			Usage: "[pattern ...]", Summary: "Stops listening to some patterns, or to all."},
		{Name: "sunsubscribe", Arity: -1, Flags: leaves, Keys: shardChannels, WhileSubscribed: true, Unrouted: true,
			Run:   executor.Bind(unsubscribe(pubsub.ShardChannel)),
			Usage: "[shardchannel ...]", Summary: "Stops listening to some shard channels, or to all."},
		{Name: "publish", Arity: 3, Flags: asks | command.Fast, MayWrite: true,
			Channels: firstChannel, Replay: command.ReplayAlways, Run: executor.Bind(publish(false)),
			Usage: "channel message", Summary: "Sends a message to a channel's subscribers."},
		{Name: "spublish", Arity: 3, Flags: asks | command.Fast, MayWrite: true, Keys: command.FirstKey(command.KeyNotKey),
			Channels: firstChannel, Replay: command.ReplayAlways, Run: executor.Bind(publish(true)),
			Usage: "shardchannel message", Summary: "Sends a message to a shard channel's subscribers."},
		{Name: "pubsub", Arity: -2, Summary: "Holds the commands that describe subscriptions.", Subcommands: []command.Spec{
			{Name: "channels", Arity: -2, Flags: asks, Run: executor.Bind(listChannels(pubsub.Channel)),
				Usage: "[pattern]", Summary: "Lists the channels that have subscribers."},
			{Name: "shardchannels", Arity: -2, Flags: asks, Run: executor.Bind(listChannels(pubsub.ShardChannel)),
				Usage: "[pattern]", Summary: "Lists the shard channels that have subscribers."},
			{Name: "numsub", Arity: -2, Flags: asks, Run: executor.Bind(countSubscribers(pubsub.Channel)),
				Usage: "[channel ...]", Summary: "Counts the subscribers of channels, without those of patterns."},
			{Name: "shardnumsub", Arity: -2, Flags: asks, Run: executor.Bind(countSubscribers(pubsub.ShardChannel)),
				Usage: "[shardchannel ...]", Summary: "Counts the subscribers of shard channels."},
			{Name: "numpat", Arity: 2, Flags: asks, Run: executor.Bind(countPatterns), Summary: "Counts the patterns that have subscribers."},
			command.HelpRow(),
		}},
	})
}

// sentinelChannel is where Sentinels tell each other of themselves.
const sentinelChannel = "__sentinel__:hello"

func joinedChannels(args [][]byte) (names [][]byte, arePatterns bool) { return args[1:], false }

func joinedPatterns(args [][]byte) (names [][]byte, arePatterns bool) { return args[1:], true }

func firstChannel(args [][]byte) (names [][]byte, arePatterns bool) { return args[1:2], false }

// noteSentinel learns from a channel's name that a Sentinel watches, and reports whether that is so.
func noteSentinel(c *executor.Call, channel []byte) bool {
	watches := string(channel) == sentinelChannel && c.Executor.Node != nil
	if watches {
		c.Executor.Node.NoteSentinel()
	}
	return watches
}

func subscribe(kind pubsub.Kind) func(*executor.Call) error {
	return func(c *executor.Call) error {
		if kind == pubsub.ShardChannel && c.Within != command.TopLevel {
			return command.Error("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
		}
		if c.Executor.Hub.NameBytesWith(c.Args[1:]) > c.Config().StatedMemory() {
			return executor.ErrOverBudget
		}
		subscriber := &c.Session.Subscriber
		for _, name := range c.Args[1:] {
			noteSentinel(c, name)
			c.Executor.Hub.Subscribe(subscriber, kind, string(name), func() { confirm(c, kind, name, true) })
		}
		// The user may have lost a channel since the command was admitted, too early for that change to see this subscription.
		if !c.Permits(c.Spec, c.Args) && !c.Session.MayStay(&c.Executor.Hub) {
			c.Session.Conn.Interrupt(0)
		}
		return nil
	}
}

func unsubscribe(kind pubsub.Kind) func(*executor.Call) error {
	return func(c *executor.Call) error {
		hub, subscriber, names := &c.Executor.Hub, &c.Session.Subscriber, c.Args[1:]
		if len(names) == 0 {
			names = nil
			for _, name := range hub.Subscriptions(subscriber, kind) {
				names = append(names, []byte(name))
			}
		}
		if len(names) == 0 {
			confirm(c, kind, nil, false)
		}
		for _, name := range names {
			hub.Unsubscribe(subscriber, kind, string(name))
			confirm(c, kind, name, true)
		}
		return nil
	}
}

// confirm answers for one subscription. Outside EXEC the answer is pushed, so it
// has its place among the messages, and CLIENT REPLY does not hold it back.
func confirm(c *executor.Call, kind pubsub.Kind, name []byte, named bool) {
	channels, patterns, count := c.Session.Subscriptions()
	if kind != pubsub.ShardChannel {
		count = channels + patterns
	}
	write := func(out *reply.Writer) {
		out.Push(3)
		out.BulkString(c.Spec.Name)
		out.BulkOrNull(name, named)
		out.Int(count)
	}
	if c.Within == command.TopLevel {
		c.Session.Push(0, write)
	} else {
		write(c.Out)
	}
}

func publish(sharded bool) func(*executor.Call) error {
	return func(c *executor.Call) error {
		message := storage.Message{Sharded: sharded, Channel: c.Args[1], Payload: c.Args[2]}
		if noteSentinel(c, message.Channel) && c.Executor.Node.HearSentinel(message.Payload) {
			c.Session.IsSentinel = true
		}
		c.Tx.Publish(message)
		c.Out.Int(c.Executor.Hub.CountReceivers(message))
		return nil
	}
}

func listChannels(kind pubsub.Kind) func(*executor.Call) error {
	return func(c *executor.Call) error {
		if len(c.Args) > 3 {
			return c.ErrSubcommandSyntax()
		}
		names := c.Executor.Hub.Names(kind)
		if len(c.Args) == 3 {
			names = slices.DeleteFunc(names, func(name []byte) bool { return !codec.MatchGlob(c.Args[2], name) })
		}
		c.Out.Array(len(names))
		for _, name := range names {
			c.Out.Bulk(name)
		}
		return nil
	}
}

func countSubscribers(kind pubsub.Kind) func(*executor.Call) error {
	return func(c *executor.Call) error {
		c.Out.Array(2 * len(c.Args[2:]))
		for _, name := range c.Args[2:] {
			c.Out.Bulk(name)
			c.Out.Int(c.Executor.Hub.CountSubscribers(kind, name))
		}
		return nil
	}
}

func countPatterns(c *executor.Call) error {
	c.Out.Int(c.Executor.Hub.CountNames(pubsub.Pattern))
	return nil
}
