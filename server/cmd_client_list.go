package server

import "strings"

func (c *call) listClients(clients ...*client) error {
	var lines strings.Builder
	for _, client := range clients {
		argBytes := 0
		if client == c.client {
			c.settleCounters()
			client.operations.lastCommand = c.command
			client.publish(client.operations.inputBytes)
			for _, arg := range c.args {
				argBytes += len(arg)
			}
		}
		lines.WriteString(client.line(client.lastPublished(), argBytes) + "\n")
	}
	c.out.Text(lines.String())
	return nil
}

func clientInfo(c *call) error { return c.listClients(c.client) }

func clientList(c *call) error {
	switch options := c.args[2:]; {
	case len(options) == 0:
		return c.listClients(c.server.clients.all()...)
	case len(options) == 2 && is(options[0], "TYPE"):
		matches, err := parseClientType(options[1])
		if err != nil {
			return err
		}
		return c.listClients(c.server.clients.matching(matches)...)
	case len(options) >= 2 && is(options[0], "ID"):
		var clients []*client
		for _, arg := range options[1:] {
			id, err := parseIntOr(arg, replyError("ERR Invalid client ID"))
			if err != nil {
				return err
			}
			if found := c.server.clients.find(id); found != nil {
				clients = append(clients, found)
			}
		}
		return c.listClients(clients...)
	}
	return errSyntax
}

func parseClientType(name []byte) (clientFilter, error) {
	switch {
	case is(name, "NORMAL"):
		return func(c *client) bool { return !c.isSubscriber() && !c.isReplica() }, nil
	case is(name, "PUBSUB"):
		return (*client).isSubscriber, nil
	case is(name, "REPLICA"), is(name, "SLAVE"):
		return (*client).isReplica, nil
	case is(name, "MASTER"): // A replica's link to its primary is not among the clients.
		return func(*client) bool { return false }, nil
	}
	return nil, errorf("ERR Unknown client type '%s'", quoteArg(name, len(name)))
}
