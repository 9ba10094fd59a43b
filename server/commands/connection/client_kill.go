package connection

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/session"
)

func clientKill(c *executor.Call) error {
	if len(c.Args) == 3 {
		if killClients(c, hasAddress(c.Args[2])) == 0 {
			return command.Error("ERR No such client")
		}
		c.Out.OK()
		return nil
	}
	filters := map[string]session.Filter{"SKIPME": otherThan(c.Session)} // A repeated filter replaces the earlier one.
	for option := range slices.Chunk(c.Args[2:], 2) {
		if len(option) < 2 {
			return command.ErrSyntax
		}
		filter, err := parseClientFilter(c, option[0], option[1])
		if err != nil {
			return err
		}
		filters[strings.ToUpper(string(option[0]))] = filter
	}
	c.Out.Int(killClients(c, slices.Collect(maps.Values(filters))...) + killPrimaryLink(c))
	return nil
}

func otherThan(own *session.Session) session.Filter {
	return func(s *session.Session) bool { return s != own }
}

func hasAddress(address []byte) session.Filter {
	return func(c *session.Session) bool {
		remote, _ := c.Conn.Addresses()
		return remote == string(address)
	}
}

func parseClientFilter(c *executor.Call, name, value []byte) (session.Filter, error) {
	switch {
	case command.Is(name, "ID"):
		id, err := command.ParseIntBetween(value, 1, math.MaxInt64, command.Error("ERR client-id should be greater than 0"))
		return func(c *session.Session) bool { return c.ID == id }, err
	case command.Is(name, "MAXAGE"):
		seconds, err := command.ParseIntOr(value, command.Error("ERR maxage is not an integer or out of range"))
		if err == nil && seconds <= 0 {
			err = command.Error("ERR maxage should be greater than 0")
		}
		return func(c *session.Session) bool { return int64(c.Age()/time.Second) >= seconds }, err
	case command.Is(name, "TYPE"):
		return parseClientType(value)
	case command.Is(name, "ADDR"):
		return hasAddress(value), nil
	case command.Is(name, "LADDR"):
		return func(c *session.Session) bool {
			_, local := c.Conn.Addresses()
			return local == string(value)
		}, nil
	case command.Is(name, "USER"):
		if c.Executor.Access.Users.Find(value) == nil {
			return nil, command.Errorf("ERR No such user '%s'", command.QuoteArg(value, len(value)))
		}
		return func(c *session.Session) bool { return c.Login.User().Name() == string(value) }, nil
	case command.Is(name, "SKIPME") && command.Is(value, "YES"):
		return otherThan(c.Session), nil
	case command.Is(name, "SKIPME") && command.Is(value, "NO"):
		return func(*session.Session) bool { return true }, nil
	}
	return nil, command.ErrSyntax
}

// killClients lets the caller have its reply first, if it is among them. That
// reply waits until the others have let go of their subscriptions and waits.
func killClients(c *executor.Call, filters ...session.Filter) int {
	e := c.Executor
	victims := e.Sessions.All(filters...)
	count := len(victims)
	c.Session.Closing = c.Session.Closing || slices.Contains(victims, c.Session)
	victims = slices.DeleteFunc(victims, func(victim *session.Session) bool { return victim == c.Session })
	for _, victim := range victims {
		victim.Kill()
		e.Sessions.Remove(victim)
	}
	c.AfterRequest(func() {
		session.AwaitEach(e.Life, victims, func(victim *session.Session) bool { return victim.Ended.Load() })
	})
	return count
}

// killPrimaryLink is the part of CLIENT KILL TYPE master. It returns how many links it closed.
func killPrimaryLink(c *executor.Call) int {
	if len(c.Args) == 4 && command.Is(c.Args[2], "TYPE") && command.Is(c.Args[3], "MASTER") && c.Executor.Node.Disconnect() {
		return 1
	}
	return 0
}
