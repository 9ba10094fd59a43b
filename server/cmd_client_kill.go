package server

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

func clientKill(c *call) error {
	if len(c.args) == 3 {
		if c.killClients(hasAddress(c.args[2])) == 0 {
			return replyError("ERR No such client")
		}
		c.out.OK()
		return nil
	}
	filters := map[string]clientFilter{"SKIPME": c.isOther} // A repeated filter replaces the earlier one.
	for option := range slices.Chunk(c.args[2:], 2) {
		if len(option) < 2 {
			return errSyntax
		}
		filter, err := c.parseClientFilter(option[0], option[1])
		if err != nil {
			return err
		}
		filters[strings.ToUpper(string(option[0]))] = filter
	}
	c.out.Int(c.killClients(slices.Collect(maps.Values(filters))...) + c.killPrimaryLink())
	return nil
}

func (c *call) isOther(other *client) bool { return other != c.client }

func hasAddress(address []byte) clientFilter {
	return func(c *client) bool {
		remote, _ := c.addresses()
		return remote == string(address)
	}
}

func (c *call) parseClientFilter(name, value []byte) (clientFilter, error) {
	switch {
	case is(name, "ID"):
		id, err := parseIntBetween(value, 1, math.MaxInt64, replyError("ERR client-id should be greater than 0"))
		return func(c *client) bool { return c.id == id }, err
	case is(name, "MAXAGE"):
		seconds, err := parseIntOr(value, replyError("ERR maxage is not an integer or out of range"))
		if err == nil && seconds <= 0 {
			err = replyError("ERR maxage should be greater than 0")
		}
		return func(c *client) bool { return int64(c.age()/time.Second) >= seconds }, err
	case is(name, "TYPE"):
		return parseClientType(value)
	case is(name, "ADDR"):
		return hasAddress(value), nil
	case is(name, "LADDR"):
		return func(c *client) bool {
			_, local := c.addresses()
			return local == string(value)
		}, nil
	case is(name, "USER"):
		if c.server.access.users.Find(value) == nil {
			return nil, errorf("ERR No such user '%s'", quoteArg(value, len(value)))
		}
		return func(c *client) bool { return c.userName() == string(value) }, nil
	case is(name, "SKIPME") && is(value, "YES"):
		return c.isOther, nil
	case is(name, "SKIPME") && is(value, "NO"):
		return func(*client) bool { return true }, nil
	}
	return nil, errSyntax
}

// killClients lets the caller have its reply first, if it is among them. That
// reply waits until the others have let go of their subscriptions and waits.
func (c *call) killClients(filters ...clientFilter) int {
	s := c.server
	victims := s.clients.matching(filters...)
	count := len(victims)
	c.client.closing = c.client.closing || slices.Contains(victims, c.client)
	victims = slices.DeleteFunc(victims, func(victim *client) bool { return victim == c.client })
	for _, victim := range victims {
		victim.operations.killed.Store(true)
		victim.interrupt(0)
		s.clients.remove(victim)
	}
	c.afterRequest(func() {
		s.waitForClients(victims, func(victim *client) bool { return victim.operations.ended.Load() })
	})
	return count
}
