package server

import (
	"cmp"
	"crypto/rand"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cairn/dump"
	"cairn/storage"
)

const (
	errNoReplicas replyError = "ERR cairn does not feed Redis's replicas; to copy its data, use cairn export, BGSAVE or redis-cli --rdb"

	endMarkBytes = 40
	// syncPatience is how long a client that does not read may keep a snapshot's files.
	syncPatience = time.Minute
)

// These serve the part of Redis's replication by which redis-cli fetches a snapshot.
func init() {
	const flags = admin | noScript | noAsyncLoading | noMulti
	register("server", []command{
		{name: "replconf", arity: -1, flags: admin | noScript | loading | stale | allowBusy, run: replconf,
			usage: "[option value [option value ...]]", summary: "Says what SYNC is to send."},
		{name: "sync", arity: 1, flags: flags, run: syncSnapshot,
			summary: "Sends a snapshot to redis-cli --rdb, and closes the connection."},
		{name: "psync", arity: -3, flags: flags, run: func(*call) error { return errNoReplicas },
			usage: "replicationid offset", summary: "Fails, since Redis cannot be cairn's replica."},
	})
}

// syncRequest is what a client has said through REPLCONF.
type syncRequest struct {
	takesEndMark, snapshotOnly    bool
	withoutKeys, withoutFunctions bool
}

func replconf(c *call) error {
	if len(c.args)%2 == 0 {
		return errSyntax
	}
	for pair := range slices.Chunk(c.args[1:], 2) {
		if is(pair[0], "ACK") || is(pair[0], "GETACK") { // These have no reply.
			if c.within != topLevel {
				c.out.Null()
			}
			return nil
		}
		if err := c.client.sync.set(pair[0], pair[1]); err != nil {
			return err
		}
	}
	c.out.OK()
	return nil
}

func (r *syncRequest) set(option, value []byte) (err error) {
	switch {
	case is(option, "CAPA"):
		r.takesEndMark = r.takesEndMark || is(value, "EOF")
	case is(option, "RDB-ONLY"):
		var only int64
		only, err = parseIntBetween(value, 0, 1, nil)
		r.snapshotOnly = only == 1
	case is(option, "RDB-FILTER-ONLY"):
		wanted := strings.Fields(string(value))
		for _, part := range wanted {
			if !strings.EqualFold(part, "functions") {
				return errorf("ERR Unsupported rdb-filter-only option: %s", part)
			}
		}
		r.withoutKeys, r.withoutFunctions = true, len(wanted) == 0
	case is(option, "LISTENING-PORT"):
		_, err = parseInt(value)
	case is(option, "IP-ADDRESS"), is(option, "RDB-NO-COMPRESS"), is(option, "RDB-NO-CHECKSUM"):
	default:
		err = errorf("ERR Unrecognized REPLCONF option: %s", quoteArg(option, len(option)))
	}
	return err
}

// syncSnapshot writes straight to the socket, so that the snapshot takes neither memory nor disk.
func syncSnapshot(c *call) error {
	if request := c.client.sync; !request.snapshotOnly || !request.takesEndMark {
		return errNoReplicas
	}
	snapshot, err := c.server.store.Snapshot()
	if err != nil {
		return err
	}
	c.flush()
	c.client.outbox.finish()
	c.client.closing = true
	if err := cmp.Or(c.client.sendSnapshot(snapshot), snapshot.Close()); err != nil {
		c.server.log.Warn("sending a snapshot failed", "address", c.client.conn.RemoteAddr().String(), "error", err)
	}
	return nil
}

func (c *client) sendSnapshot(snapshot *storage.Snapshot) error {
	out, mark := patientWriter{c}, (rand.Text() + rand.Text())[:endMarkBytes]
	_, err := io.WriteString(out, "$EOF:"+mark+"\r\n")
	switch {
	case err != nil:
	case c.sync.withoutKeys:
		err = dump.SaveFunctions(out, snapshot, !c.sync.withoutFunctions)
	default:
		_, err = dump.Save(out, snapshot, saveOptions(c.server.stopping, "yes", new(atomic.Int64)))
	}
	if err == nil {
		_, err = io.WriteString(out, mark)
	}
	return err
}

type patientWriter struct{ client *client }

func (w patientWriter) Write(b []byte) (int, error) {
	c := w.client
	// An interruption works through the same deadline, so it is checked afterwards.
	if err := c.conn.SetWriteDeadline(time.Now().Add(syncPatience)); err != nil || c.interrupted.Load() {
		return 0, cmp.Or(err, net.ErrClosed)
	}
	return c.outbox.Write(b)
}
