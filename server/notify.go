package server

import (
	"bytes"
	"strconv"
	"strings"

	"cairn/conf"
	"cairn/storage"
	"cairn/types"
)

// subkeyChannels are the letters of the channels that name a hash's fields.
const subkeyChannels = "STIV"

// eventClasses has the events whose class does not follow from the key's type.
// Class 0 is never announced.
var eventClasses = map[string]byte{
	"del": 'g', "expire": 'g', "persist": 'g', "restore": 'g', "copy_to": 'g',
	"rename_from": 'g', "rename_to": 'g', "move_from": 'g', "move_to": 'g',
	"expired": 'x', "new": 'n', types.StreamBookkeeping: 0, types.StreamVisit: 0, "pfcount": 0,
}

var typeClasses = map[storage.Type]byte{
	types.TypeString: '$', types.TypeList: 'l', types.TypeSet: 's', types.TypeSortedSet: 'z', types.TypeHash: 'h', types.TypeStream: 't',
}

func classOf(event storage.Event) byte {
	if class, found := eventClasses[event.Name]; found {
		return class
	}
	return typeClasses[event.Type]
}

// overwriteOrder says whether Redis announces that an event overwrote a key, and
// on which side. INCR and its kin replace a stored value, but overwrite nothing.
func overwriteOrder(event storage.Event) (before, after bool) {
	if event.Replaced == 0 {
		return false, false
	}
	switch event.Name {
	case "rename_to", "copy_to", "restore":
		return false, true
	case "set", "expire":
		return true, false
	}
	return strings.Contains(event.Name, "store") || strings.HasPrefix(event.Name, "georadius"), false
}

// notifier turns events into the messages of keyspace notifications. The
// server's own is guarded by the hub's lock.
type notifier struct{ channel, payload []byte }

// notification is one event, with where its messages go.
type notification struct {
	*notifier
	classes conf.EventClasses
	send    func(storage.Message)
	db      int
	key     []byte
}

func (n *notifier) announce(events []storage.Event, classes conf.EventClasses, send func(storage.Message)) {
	const keptBufferBytes = 64 << 10
	for _, event := range events {
		about := notification{n, classes, send, event.DB, event.Key()}
		before, after := overwriteOrder(event)
		if before {
			about.overwrite(event)
		}
		if about.event(classOf(event), event.Name) && len(event.Parts) > 0 {
			about.subkeys(event.Name, event.Parts)
		}
		if after {
			about.overwrite(event)
		}
	}
	if cap(n.channel)+cap(n.payload) > keptBufferBytes {
		*n = notifier{}
	}
}

func (n *notification) overwrite(event storage.Event) {
	n.event('o', "overwritten")
	if event.Replaced != event.Type {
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

// notifyMisses comes before a handler. It announces the keys that the command
// reads and that do not exist, unless the command fails.
func (c *call) notifyMisses() {
	classes := c.server.config.Load().NotifiedEvents
	if !classes.Has('m') || c.server.messaging.hub.Subscribers() == 0 {
		return
	}
	for _, key := range c.keysLookedUp() {
		if !c.tx.Peek(key) {
			miss := notification{&notifier{}, classes, c.tx.PublishLocally, c.client.db, key}
			miss.event('m', "keymiss")
		}
	}
}

// keysLookedUp returns the keys whose absence Redis counts as a miss.
func (c *call) keysLookedUp() (keys [][]byte) {
	switch name := c.command.name; {
	case !c.command.usesStore(), c.command.group == "scripting", c.command.fullName != name && c.command.group != "stream":
		return nil // OBJECT and MEMORY look at a key without reading it.
	case name == "getdel", name == "getex", name == "getset", name == "xack", name == "xackdel",
		name == "delex" && len(c.args) > 2,
		name == "set" && mentions(c.args[3:], "GET"),
		name == "bitfield" && bitfieldKeyFlags(c.args)&keyRO != 0:
		return c.args[1:2]
	case name == "pfmerge":
		return c.args[1:]
	}
	for _, spec := range c.command.keys {
		first, last, step, _ := spec.locate(c.args)
		for at := first; at <= last && (spec.flags&keyRO != 0 || c.command.flags&readonly != 0); at += step {
			keys = append(keys, c.args[at])
		}
	}
	return keys
}
