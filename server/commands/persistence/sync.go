package persistence

import (
	"cmp"
	"crypto/rand"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cairn/dump"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/saves"
	"cairn/server/session"
	"cairn/server/transport"
	"cairn/storage"
)

const (
	errNoReplicas command.Error = "ERR cairn does not feed Redis's replicas; to copy its data, use cairn export, BGSAVE or redis-cli --rdb"

	endMarkBytes = 40
	// syncPatience is how long a client that does not read may keep a snapshot's files.
	syncPatience = time.Minute
)

// syncRows serve the part of Redis's replication by which redis-cli fetches a snapshot.
func syncRows() []command.Spec {
	const flags = command.Admin | command.NoScript | command.NoAsyncLoading | command.NoMulti
	return command.Group("server", []command.Spec{
		{Name: "replconf", Arity: -1, Flags: command.Admin | command.NoScript | command.Loading | command.Stale | command.AllowBusy,
			Run:   executor.Bind(replconf),
			Usage: "[option value [option value ...]]", Summary: "Says what SYNC is to send."},
		{Name: "sync", Arity: 1, Flags: flags, Run: executor.Bind(syncSnapshot),
			Summary: "Sends a snapshot to redis-cli --rdb, and closes the connection."},
		{Name: "psync", Arity: -3, Flags: flags, Run: executor.Bind(func(*executor.Call) error { return errNoReplicas }),
			Usage: "replicationid offset", Summary: "Fails, since Redis cannot be cairn's replica."},
	})
}

// syncRequest is what a client has said through REPLCONF.
type syncRequest struct {
	takesEndMark, snapshotOnly    bool
	withoutKeys, withoutFunctions bool
}

func (r *syncRequest) Release() { *r = syncRequest{} }

func replconf(c *executor.Call) error {
	if len(c.Args)%2 == 0 {
		return command.ErrSyntax
	}
	for pair := range slices.Chunk(c.Args[1:], 2) {
		if command.Is(pair[0], "ACK") || command.Is(pair[0], "GETACK") { // These have no reply.
			if c.Within != command.TopLevel {
				c.Out.Null()
			}
			return nil
		}
		if err := session.Attached[syncRequest](c.Session).set(pair[0], pair[1]); err != nil {
			return err
		}
	}
	c.Out.OK()
	return nil
}

func (r *syncRequest) set(option, value []byte) (err error) {
	switch {
	case command.Is(option, "CAPA"):
		r.takesEndMark = r.takesEndMark || command.Is(value, "EOF")
	case command.Is(option, "RDB-ONLY"):
		var only int64
		only, err = command.ParseIntBetween(value, 0, 1, nil)
		r.snapshotOnly = only == 1
	case command.Is(option, "RDB-FILTER-ONLY"):
		wanted := strings.Fields(string(value))
		for _, part := range wanted {
			if !strings.EqualFold(part, "functions") {
				return command.Errorf("ERR Unsupported rdb-filter-only option: %s", part)
			}
		}
		r.withoutKeys, r.withoutFunctions = true, len(wanted) == 0
	case command.Is(option, "LISTENING-PORT"):
		_, err = command.ParseInt(value)
	case command.Is(option, "IP-ADDRESS"), command.Is(option, "RDB-NO-COMPRESS"), command.Is(option, "RDB-NO-CHECKSUM"):
	default:
		err = command.Errorf("ERR Unrecognized REPLCONF option: %s", command.QuoteArg(option, len(option)))
	}
	return err
}

// syncSnapshot writes straight to the socket, so that the snapshot takes neither memory nor disk.
func syncSnapshot(c *executor.Call) error {
	if request := session.Attached[syncRequest](c.Session); !request.snapshotOnly || !request.takesEndMark {
		return errNoReplicas
	}
	snapshot, err := c.Store.Snapshot()
	if err != nil {
		return err
	}
	c.Flush()
	c.Session.Conn.Drain()
	c.Session.Closing = true
	if err := cmp.Or(sendSnapshot(c, snapshot), snapshot.Close()); err != nil {
		c.Executor.Log.Warn("sending a snapshot failed", "address", c.Session.Conn.Peer().String(), "error", err)
	}
	return nil
}

func sendSnapshot(c *executor.Call, snapshot *storage.Snapshot) error {
	request := session.Attached[syncRequest](c.Session)
	out, mark := patientWriter{c.Session.Conn}, (rand.Text() + rand.Text())[:endMarkBytes]
	_, err := io.WriteString(out, "$EOF:"+mark+"\r\n")
	switch {
	case err != nil:
	case request.withoutKeys:
		err = dump.SaveFunctions(out, snapshot, !request.withoutFunctions)
	default:
		_, err = dump.Save(out, snapshot, saves.DumpOptions(c.Executor.Life.Stopping, "yes", new(atomic.Int64)))
	}
	if err == nil {
		_, err = io.WriteString(out, mark)
	}
	return err
}

type patientWriter struct{ conn *transport.Conn }

func (w patientWriter) Write(b []byte) (int, error) { return w.conn.WriteWithin(b, syncPatience) }
