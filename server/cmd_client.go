package server

import "slices"

func init() {
	const flags = noScript | loading | stale
	everyNode := []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	register("connection", []command{
		{name: "client", arity: -2, summary: "Holds the commands about connections.", subcommands: []command{
			{name: "id", arity: 2, flags: flags, run: clientID, summary: "Returns the connection's id."},
			{name: "getname", arity: 2, flags: flags, run: clientGetName, summary: "Returns the connection's name."},
			{name: "setname", arity: 3, flags: flags, tips: everyNode, run: clientSetName,
				usage: "connection-name", summary: "Names the connection. An empty name removes it."},
			{name: "setinfo", arity: 4, flags: flags, tips: everyNode, run: clientSetInfo,
				usage: "<LIB-NAME libname | LIB-VER libver>", summary: "Notes which client library the connection uses."},
			helpRow(),
		}},
	})
}

func clientID(c *call) error {
	c.out.Int64(c.client.id)
	return nil
}

func clientGetName(c *call) error {
	c.out.BulkOrNull([]byte(c.client.name), c.client.name != "")
	return nil
}

// checkLabel allows only what can stand as one word in a list of clients.
func checkLabel(what string, label []byte) error {
	if slices.ContainsFunc(label, func(c byte) bool { return c < '!' || c > '~' }) {
		return errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	}
	return nil
}

func checkClientName(name []byte) error { return checkLabel("Client names", name) }

func clientSetName(c *call) error {
	if err := checkClientName(c.args[2]); err != nil {
		return err
	}
	c.client.name = string(c.args[2])
	c.out.OK()
	return nil
}

func clientSetInfo(c *call) error {
	attribute, value := c.args[2], c.args[3]
	field := &c.client.libraryName
	if is(attribute, "LIB-VER") {
		field = &c.client.libraryVersion
	} else if !is(attribute, "LIB-NAME") {
		return errorf("ERR Unrecognized option '%s'", quoteArg(attribute, len(attribute)))
	}
	if err := checkLabel(string(attribute), value); err != nil {
		return err
	}
	*field = string(value)
	c.out.OK()
	return nil
}
