// Package notify hands a commit's messages to the subscribers, and turns its events into keyspace notifications.
package notify

import (
	"bytes"
	"strconv"

	"cairn/conf"
	"cairn/server/command"
	"cairn/server/pubsub"
	"cairn/storage"
	"cairn/types"
	"cairn/types/event"
	"cairn/types/kinds"
)

// NeedsParts reports whether any of the channels that name a hash's fields is on.
func NeedsParts(classes conf.EventClasses) bool { return classes.HasAny("STIV") }

// classOf returns the letter in notify-keyspace-events, or 0 for an event that is never announced.
func classOf(e storage.Event, kind event.Kind) byte {
	switch {
	case kind.Is(event.Unannounced):
		return 0
	case kind.Is(event.Generic):
		return 'g'
	case kind.Is(event.KeyExpiry):
		return 'x'
	case kind.Is(event.Creation):
		return 'n'
	}
	if of := kinds.Of(e.Type); of != nil && of.Class != types.NoClass {
		return of.Class
	}
	return 0
}

// Notifier holds the buffers of notifications, which the hub's lock guards. The zero value is ready for use.
type Notifier struct{ channel, payload []byte }

// notification is one event, with where its messages go.
type notification struct {
	*Notifier
	classes conf.EventClasses
	send    func(storage.Message)
	db      int
	key     []byte
}

// Announce passes on a commit's messages and events, in their order. Its keys are still locked.
func (n *Notifier) Announce(hub *pubsub.Hub, commit storage.Commit, classes conf.EventClasses) {
	events := commit.Events
	if classes == 0 {
		events = nil
	}
	if hub.Subscribers() == 0 || len(events)+len(commit.Messages) == 0 {
		return
	}
	if commit.Origin == 0 {
		defer hub.Flush() // Otherwise the client's goroutine does, before it sends its replies.
	}
	delivery := hub.Begin(commit.Position)
	defer delivery.End()
	announced := 0
	for _, message := range commit.Messages {
		before := min(message.EventsBefore, len(events))
		n.announceEvents(events[announced:before], classes, delivery.Send)
		announced = before
		delivery.Send(message)
	}
	n.announceEvents(events[announced:], classes, delivery.Send)
}

func (n *Notifier) announceEvents(events []storage.Event, classes conf.EventClasses, send func(storage.Message)) {
	const keptBufferBytes = 64 << 10
	for _, e := range events {
		about, kind := notification{n, classes, send, e.DB, e.Key()}, kinds.OfEvent(e)
		if kind.Is(event.OverwritesFirst) {
			about.overwrite(e)
		}
		if about.event(classOf(e, kind), e.Name) && len(e.Parts) > 0 {
			about.subkeys(e.Name, e.Parts)
		}
		if kind.Is(event.OverwritesLast) {
			about.overwrite(e)
		}
	}
	if cap(n.channel)+cap(n.payload) > keptBufferBytes {
		*n = Notifier{}
	}
}

func (n *notification) overwrite(e storage.Event) {
	if e.Replaced == 0 {
		return
	}
	n.event('o', "overwritten")
	if e.Replaced != e.Type {
		n.event('c', "type_changed")
	}
}

// event reports whether the class is one that is announced.
func (n *notification) event(class byte, name string) bool {
	if !n.classes.Has(class) {
		return false
	}
	if n.classes.Has('K') {
		n.emit(append(n.prefix("keyspace"), n.key...), append(n.payload[:0], name...))
	}
	if n.classes.Has('E') {
		n.emit(append(n.prefix("keyevent"), name...), append(n.payload[:0], n.key...))
	}
	return true
}

func (n *notification) subkeys(name string, fields [][]byte) {
	if n.classes.Has('S') {
		n.emit(append(n.prefix("subkeyspace"), n.key...), appendSized(append(append(n.payload[:0], name...), '|'), fields...))
	}
	if n.classes.Has('T') {
		n.emit(append(n.prefix("subkeyevent"), name...), appendSized(append(appendSized(n.payload[:0], n.key), '|'), fields...))
	}
	if n.classes.Has('I') && bytes.IndexByte(n.key, '\n') < 0 { // A line break ends the key.
		for _, field := range fields {
			n.emit(append(append(append(n.prefix("subkeyspaceitem"), n.key...), '\n'), field...), append(n.payload[:0], name...))
		}
	}
	if n.classes.Has('V') {
		n.emit(append(append(append(n.prefix("subkeyspaceevent"), name...), '|'), n.key...), appendSized(n.payload[:0], fields...))
	}
}

// appendSized appends a list such as "3:one,5:three".
func appendSized(dst []byte, texts ...[]byte) []byte {
	for i, text := range texts {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(strconv.AppendInt(dst, int64(len(text)), 10), ':'), text...)
	}
	return dst
}

// prefix begins a channel's name, as in "__keyspace@0__:".
func (n *notification) prefix(family string) []byte {
	channel := append(append(append(n.channel[:0], "__"...), family...), '@')
	return append(strconv.AppendInt(channel, int64(n.db), 10), "__:"...)
}

func (n *notification) emit(channel, payload []byte) {
	n.channel, n.payload = channel, payload
	n.send(storage.Message{Channel: channel, Payload: payload})
}

// Misses comes before a handler. It announces the keys that the command
// reads and that do not exist, unless the command fails.
func Misses(hub *pubsub.Hub, c *command.Call) {
	classes := c.Config().NotifiedEvents
	if hub.Subscribers() == 0 || !classes.Has('m') {
		return
	}
	for _, key := range c.Spec.KeysLookedUp(c.Args) {
		if !c.Tx.Peek(key) {
			miss := notification{&Notifier{}, classes, c.Tx.PublishLocally, c.Tx.DB(), key}
			miss.event('m', "keymiss")
		}
	}
}
