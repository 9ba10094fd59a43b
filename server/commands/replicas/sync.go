package replicas

import (
	"net"
	"slices"
	"strings"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/feed"
	"cairn/server/session"
)

// syncRows are the commands by which a Redis, or a tool, becomes a replica or fetches a snapshot.
func (f *family) syncRows() []command.Spec {
	const flags = command.Admin | command.NoScript | command.NoAsyncLoading | command.NoMulti
	return command.Group("server", []command.Spec{
		{Name: "replconf", Arity: -1, Flags: command.Admin | command.NoScript | command.Loading | command.Stale | command.AllowBusy,
			Run:   executor.Bind(replconf),
			Usage: "[option value [option value ...]]", Summary: "Says what SYNC or PSYNC is to send."},
		{Name: "sync", Arity: 1, Flags: flags, Run: executor.Bind(f.sync),
			Summary: "Sends a snapshot, and then every write as a command."},
		{Name: "psync", Arity: -3, Flags: flags, Run: executor.Bind(f.psync),
			Usage: "replicationid offset", Summary: "Is SYNC for a Redis or Valkey replica, which resumes without a snapshot if it can."},
	})
}

// syncRequest is what a client has said through REPLCONF.
type syncRequest struct{ feed.Request }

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
	const maxHostBytes = 255
	switch {
	case command.Is(option, "CAPA"):
		r.TakesEndMark = r.TakesEndMark || command.Is(value, "EOF")
	case command.Is(option, "RDB-ONLY"):
		var only int64
		only, err = command.ParseIntBetween(value, 0, 1, nil)
		r.SnapshotOnly = only == 1
	case command.Is(option, "RDB-FILTER-ONLY"):
		wanted := strings.Fields(string(value))
		for _, part := range wanted {
			if !strings.EqualFold(part, "functions") {
				return command.Errorf("ERR Unsupported rdb-filter-only option: %s", part)
			}
		}
		r.WithoutKeys, r.WithoutFunctions = true, len(wanted) == 0
	case command.Is(option, "LISTENING-PORT"):
		r.Port, err = command.ParseInt(value)
	case command.Is(option, "IP-ADDRESS") && len(value) > maxHostBytes:
		err = command.Errorf("ERR REPLCONF ip-address provided by replica instance is too long: %d bytes", len(value))
	case command.Is(option, "IP-ADDRESS"):
		r.Host = string(value)
	case command.Is(option, "VERSION"): // Only Valkey sends it.
		r.IsValkey = true
	case command.Is(option, "RDB-NO-COMPRESS"), command.Is(option, "RDB-NO-CHECKSUM"):
	default:
		err = command.Errorf("ERR Unrecognized REPLCONF option: %s", command.QuoteArg(option, len(option)))
	}
	return err
}

func (f *family) sync(c *executor.Call) error {
	return f.beginFeed(c, session.Attached[syncRequest](c.Session).Request)
}

func (f *family) psync(c *executor.Call) error {
	request := session.Attached[syncRequest](c.Session).Request
	next, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	request.Acknowledges, request.From = true, feed.Place{ID: string(c.Args[1]), Offset: next - 1}
	if len(c.Args) > 3 && command.Is(c.Args[3], "FAILOVER") {
		if err := f.role.TakeOverFromRedis(request.From); err != nil {
			return err
		}
	}
	return f.beginFeed(c, request)
}

func (f *family) beginFeed(c *executor.Call, request feed.Request) error {
	feeds := f.role.Feeds()
	if !c.Executor.IsPrimary() && !request.SnapshotOnly {
		return command.Error("NOMASTERLINK cairn feeds Redis's replicas only as a primary") // On this code a replica tries again, and not with SYNC.
	}
	c.Session.BecomeReplica(func(socket net.Conn) { feeds.Serve(socket, request) })
	return nil
}
