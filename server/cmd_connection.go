package server

import (
	"math"
)

func init() {
	const anytime = noScript | loading | stale | fast | noAuth | allowBusy
	register("connection", []command{
		{name: "ping", arity: -1, flags: fast, tips: []string{"request_policy:all_shards", "response_policy:all_succeeded"}, run: ping,
			usage: "[message]", summary: "Answers PONG, or the message."},
		{name: "select", arity: 2, flags: loading | stale | fast, run: selectDB,
			usage: "index", summary: "Changes the connection's database."},
		{name: "hello", arity: -1, flags: anytime, run: hello,
			usage: "[protover]", summary: "Chooses the protocol and describes the server."},
	})
}

func ping(c *call) error {
	switch len(c.args) {
	case 1:
		c.out.Status("PONG")
	case 2:
		c.out.Bulk(c.args[1])
	default:
		return c.command.errArity()
	}
	return nil
}

func (c *call) parseDB(arg []byte) (int, error) {
	db, err := parseIntBetween(arg, math.MinInt32, math.MaxInt32, nil)
	if err == nil && (db < 0 || db >= int64(c.server.store.Databases())) {
		err = errDBIndex
	}
	return int(db), err
}

func selectDB(c *call) error {
	db, err := c.parseDB(c.args[1])
	if err != nil {
		return err
	}
	c.client.db = db
	c.out.OK()
	return nil
}

func hello(c *call) error {
	if len(c.args) > 1 {
		version, err := parseIntOr(c.args[1], replyError("ERR Protocol version is not an integer or out of range"))
		if err != nil {
			return err
		}
		if version != 2 && version != 3 {
			return replyError("NOPROTO unsupported protocol version")
		}
		c.client.resp3, c.out.RESP3 = version == 3, version == 3
	}
	c.out.Map(1)
	c.out.BulkString("version")
	c.out.BulkString(redisVersion)
	return nil
}
