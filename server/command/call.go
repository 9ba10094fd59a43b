package command

import (
	"math"

	"cairn/conf"
	"cairn/server/cursor"
	"cairn/server/reply"
	"cairn/storage"
)

// Call is what a handler works with: its arguments, its transaction and its reply.
//
// A handler whose row has Write, ReadOnly or MayWrite runs within a transaction that has locked
// the row's keys. It may be stopped and run again from its start, if it touches a key that its row
// does not declare. If it returns an error, its writes and its output are undone and the error is the reply.
type Call struct {
	Tx  *storage.Tx
	Out *reply.Writer
	Frame

	Store    *storage.Store
	Table    *Table
	Cursors  *cursor.Table
	Settings *conf.Live
	Host     Host
}

// Host is the executor, as far as a command on data needs it.
type Host interface {
	// MayReadAnyKey reports whether the client may read keys that the running command does not name.
	MayReadAnyKey() bool
	// Fail writes an error reply, and counts it.
	Fail(error)
}

// Frame is the running command. EXEC and scripts run others within theirs.
type Frame struct {
	Spec       *Spec
	Args       [][]byte // The command's name comes first. They are valid only until the handler returns.
	ReplyStart reply.Mark
	Within     Enclosure
	// Failure is what the handler gave to FailKeepingWrites.
	Failure error
	// Wait is what the handler gave to Block.
	Wait *Wait
	// Woken is set while a command that has blocked is tried again.
	Woken bool
}

// Enclosure is what a command runs directly within.
type Enclosure uint8

const (
	TopLevel Enclosure = iota
	WithinExec
	WithinScript
	// WithinReplay is an AOF, or the stream of a Redis that is followed.
	WithinReplay
)

// Config returns the current settings.
func (c *Call) Config() *conf.Config { return c.Settings.Load() }

// FailKeepingWrites answers with an error. The handler then returns nil, and its writes stand.
func (c *Call) FailKeepingWrites(err error) {
	c.Out.Truncate(c.ReplyStart)
	c.Host.Fail(err)
	c.Failure = err
}

// ReadStore gives a transaction to a command whose row asks for none, unless it runs within one.
func (c *Call) ReadStore(keys [][]byte, body func() error) error {
	if c.Within != TopLevel {
		return body()
	}
	return c.Tx.Run(storage.Read, c.Tx.DB(), keys, body)
}

// InCluster reports whether the server is a node of a cluster.
func (c *Call) InCluster() bool { return c.Config().Cluster.Enabled }

// RefuseInCluster is for the commands that need more than one database.
func (c *Call) RefuseInCluster(name string) error {
	if !c.InCluster() {
		return nil
	}
	return Errorf("ERR %s is not allowed in cluster mode", name)
}

// OnlyInCluster makes a handler fail outside cluster mode.
func OnlyInCluster(run Handler) Handler {
	return func(c *Call) error {
		if !c.InCluster() {
			return Error("ERR This instance has cluster support disabled")
		}
		return run(c)
	}
}

// ParseDB reads the index of a database.
func (c *Call) ParseDB(arg []byte) (int, error) {
	db, err := ParseIntBetween(arg, math.MinInt32, math.MaxInt32, nil)
	if err == nil && (db < 0 || db >= int64(c.Store.Databases())) {
		err = ErrDBIndex
	}
	return int(db), err
}

// MaxStringBytes is the longest that a command may make a string.
func (c *Call) MaxStringBytes() int64 { return c.Config().ProtoMaxBulkLen }

// OpenTarget opens a key that is about to be written. If its value does not matter, it may be one that damage has cost.
func (c *Call) OpenTarget(db int, name []byte, replaced bool) storage.Key {
	if replaced {
		c.Tx.DiscardIfLost(db, name)
	}
	return c.Tx.KeyIn(db, name)
}

// ClaimKey reports whether a key may take another's value. Redis announces such
// a key as new even if it existed.
func ClaimKey(key storage.Key, replace bool) bool {
	if key.Exists() && replace {
		key.Raise("new")
	}
	return replace || !key.Exists()
}
