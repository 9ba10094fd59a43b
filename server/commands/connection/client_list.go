package connection

import (
	"strings"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/session"
)

func listClients(c *executor.Call, clients ...*session.Session) error {
	var lines strings.Builder
	for _, client := range clients {
		argBytes := 0
		if client == c.Session {
			c.SettleCounters()
			client.LastCommand = c.Spec
			client.Publish()
			for _, arg := range c.Args {
				argBytes += len(arg)
			}
		}
		lines.WriteString(client.Line(client.Published(), argBytes) + "\n")
	}
	c.Out.Text(lines.String())
	return nil
}

func clientInfo(c *executor.Call) error { return listClients(c, c.Session) }

func clientList(c *executor.Call) error {
	switch options := c.Args[2:]; {
	case len(options) == 0:
		return listClients(c, c.Executor.Sessions.All()...)
	case len(options) == 2 && command.Is(options[0], "TYPE"):
		matches, err := parseClientType(options[1])
		if err != nil {
			return err
		}
		return listClients(c, c.Executor.Sessions.All(matches)...)
	case len(options) >= 2 && command.Is(options[0], "ID"):
		var clients []*session.Session
		for _, arg := range options[1:] {
			id, err := command.ParseIntOr(arg, command.Error("ERR Invalid client ID"))
			if err != nil {
				return err
			}
			if found := c.Executor.Sessions.Find(id); found != nil {
				clients = append(clients, found)
			}
		}
		return listClients(c, clients...)
	}
	return command.ErrSyntax
}

func parseClientType(name []byte) (session.Filter, error) {
	switch {
	case command.Is(name, "NORMAL"):
		return func(c *session.Session) bool { return !c.IsSubscriber() && !c.IsReplica.Load() }, nil
	case command.Is(name, "PUBSUB"):
		return (*session.Session).IsSubscriber, nil
	case command.Is(name, "REPLICA"), command.Is(name, "SLAVE"):
		return func(c *session.Session) bool { return c.IsReplica.Load() }, nil
	case command.Is(name, "MASTER"): // A replica's link to its primary is not among the clients.
		return func(*session.Session) bool { return false }, nil
	}
	return nil, command.Errorf("ERR Unknown client type '%s'", command.QuoteArg(name, len(name)))
}
