package command

import (
	"bytes"
	"io"
	"strconv"
	"strings"

	"cairn/codec"
	"cairn/codec/rdb"
	"cairn/dump"
	"cairn/storage"
	"cairn/storage/echo"
	"cairn/types/kinds"
)

// Echo begins a command of the transaction's echo, on its database. It returns nil if nobody listens.
func (c *Call) Echo(name string) *echo.Writer { return c.Tx.Echo().Begin(c.Tx.DB(), name) }

// EchoAsSent is the Echo of a command that does the same wherever and whenever it runs. It is the default.
// It has the command's usual name, even if the client had to use another.
func EchoAsSent(c *Call) {
	if name, _, _ := strings.Cut(c.Spec.FullName, "|"); strings.EqualFold(string(c.Args[0]), name) {
		c.Tx.Echo().Command(c.Tx.DB(), c.Args)
	} else {
		c.Echo(name).Arg(c.Args[1:]...).End()
	}
}

// EchoToRedis is EchoAsSent for a command that Valkey lacks.
func EchoToRedis(c *Call) {
	EchoAsSent(c)
	c.Tx.Echo().NeedRedis()
}

// EchoToTools is EchoAsSent for a command on a type that neither Redis nor Valkey can be given.
func EchoToTools(c *Call) {
	EchoAsSent(c)
	c.Tx.Echo().NeedCairn()
}

// EchoInDecimal makes the Echo of a command that ends in groups of arguments, each of which is some
// floats and a member. It is EchoAsSent but for hexadecimal floats, which Valkey does not read.
func EchoInDecimal(floats int) func(*Call) {
	return func(c *Call) {
		w := c.Echo(c.Spec.Name).Arg(c.Args[1])
		for i, arg := range c.Args[2:] {
			if isMember := (len(c.Args)-3-i)%(floats+1) == 0; !isMember && bytes.ContainsAny(arg, "xX") {
				if number, ok := codec.ParseFloat(arg); ok {
					arg = strconv.AppendFloat(nil, number, 'g', -1, 64)
				}
			}
			w.Arg(arg)
		}
		w.End()
	}
}

// EchoedWithin is the Echo of a command whose handler or type writes that as it goes.
func EchoedWithin(*Call) {}

// EchoDel is the Echo of a command that has deleted its first key, as it was asked to.
func EchoDel(c *Call) { c.Echo("DEL").Arg(c.Args[1]).End() }

// EchoDeletion is the Echo of a command that has deleted its first key along the way.
func EchoDeletion(c *Call) {
	c.Echo(echo.Deletion(c.Config().Replication.Unlinks)).Arg(c.Args[1]).End()
}

// EchoDeadline is the Echo of a command that has changed the deadline of its first key, or deleted it.
func EchoDeadline(c *Call) {
	switch key := c.Tx.Key(c.Args[1]); {
	case !key.Exists():
		key.EchoExpiry()
	case key.Deadline() == 0:
		key.Echo("PERSIST").End()
	default:
		key.Echo("PEXPIREAT").Int(key.Deadline()).End()
	}
}

// EchoResultAt makes the Echo of a command that stores a result, which Redis might round or order otherwise, in the key at an index.
func EchoResultAt(index int) func(*Call) {
	return func(c *Call) { EchoValue(c.Tx.Key(c.Args[index])) }
}

var restoreOptions = [][]byte{[]byte("ABSTTL"), []byte("REPLACE")}

// EchoValue echoes all of a key as it is now. Options are more of RESTORE's.
func EchoValue(key storage.Key, options ...[]byte) {
	w := key.Echo("RESTORE")
	if w == nil {
		return
	} else if !kinds.HasValue(key) {
		key.Echo("DEL").End()
		return
	}
	if dump.IsOnlyCairns(key) {
		w.NeedCairn()
	} else if dump.PayloadVersion(key) > rdb.LastSharedVersion {
		w.NeedRedis()
	}
	for _, option := range restoreOptions {
		if !Mentions(options, string(option)) {
			options = append([][]byte{option}, options...)
		}
	}
	w.Int(key.Deadline()).EndWithLong(func(out io.Writer) error { return dump.WritePayload(out, key, false) }, options...)
}
