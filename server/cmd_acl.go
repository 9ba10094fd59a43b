package server

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"cairn/server/acl"
)

func init() {
	const anyone = noScript | loading | stale
	const flags = admin | anyone
	register("server", []command{
		{name: "acl", arity: -2, summary: "Holds the commands about users and their permissions.", subcommands: []command{
			{name: "cat", arity: -2, flags: anyone, run: aclCat,
				usage: "[category]", summary: "Lists the categories, or the commands of one."},
			{name: "deluser", arity: -3, flags: flags, tips: onEveryNode, secret: secretFrom(2), run: aclDelUser,
				usage: "username ...", summary: "Deletes users and disconnects their clients."},
			{name: "dryrun", arity: -4, flags: flags, secret: isDryRunSecret, run: aclDryRun,
				usage: "username command [arg ...]", summary: "Tells whether a user may run a command, without running it."},
			{name: "genpass", arity: -2, flags: anyone, run: aclGenPass,
				usage: "[bits]", summary: "Makes a random password, by default of 256 bits."},
			{name: "getuser", arity: 3, flags: flags, secret: secretFrom(2), run: aclGetUser,
				usage: "username", summary: "Describes a user's rules, field by field."},
			{name: "list", arity: 2, flags: flags, run: aclListing((*acl.User).String), summary: "Gives each user as a line of an ACL file."},
			{name: "load", arity: 2, flags: flags, run: aclLoad, summary: "Replaces the users with those of the ACL file, if all of it is valid."},
			{name: "log", arity: -2, flags: flags, run: aclLog,
				usage: "[count | RESET]", summary: "Gives the latest denials, or forgets them."},
			{name: "save", arity: 2, flags: flags, tips: onEveryNode, run: aclSave, summary: "Writes the users to the ACL file."},
			{name: "setuser", arity: -3, flags: flags, tips: onEveryNode, secret: secretFrom(2), run: aclSetUser,
				usage: "username [rule ...]", summary: "Creates or changes a user, by all of the rules or none."},
			{name: "users", arity: 2, flags: flags, run: aclListing((*acl.User).Name), summary: "Lists the users' names."},
			{name: "whoami", arity: 2, flags: anyone, run: aclWhoAmI, summary: "Names the connection's user."},
			helpRow(),
		}},
	})
}

const errNoACLFile replyError = "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the " +
	"ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users " +
	"in the Redis configuration."

// optionalACLArg returns the one argument that a subcommand may have.
func (c *call) optionalACLArg() (arg []byte, given bool, err error) {
	switch len(c.args) {
	case 2:
		return nil, false, nil
	case 3:
		return c.args[2], true, nil
	}
	return nil, false, c.errSubcommandSyntax()
}

func aclCat(c *call) error {
	name, given, err := c.optionalACLArg()
	if err != nil {
		return err
	}
	if !given {
		c.out.Strings(categoryNames...)
		return nil
	}
	category := categoriesNamed(string(bytes.ToLower(name)))
	if category == 0 {
		return errorf("ERR Unknown category '%s'", quoteArg(name, 128))
	}
	var names []string
	for _, row := range allCommands {
		if row.aclCategories()&category != 0 {
			names = append(names, row.fullName)
		}
	}
	c.out.Strings(names...)
	return nil
}

func aclSetUser(c *call) error {
	a := &c.server.access
	if err := a.users.Set(a.dialect(c.server.config.Load()), string(c.args[2]), argStrings(c.args[3:])...); err != nil {
		return err
	}
	c.dismissClients()
	c.out.OK()
	return nil
}

func aclDelUser(c *call) error {
	deleted, err := c.server.access.users.Delete(argStrings(c.args[2:])...)
	if err != nil {
		return err
	}
	c.dismissClients()
	c.out.Int(deleted)
	return nil
}

func aclGetUser(c *call) error {
	account := c.server.access.users.Find(c.args[2])
	var user *acl.User
	if account != nil {
		user = account.User()
	}
	if account == nil || account.Deleted() {
		c.out.Null()
		return nil
	}
	c.out.Map(6)
	c.out.BulkString("flags")
	c.out.Set(len(user.Flags()))
	c.bulkStrings(user.Flags()...)
	c.out.BulkString("passwords")
	c.out.Strings(user.PasswordHashes()...)
	own, others := user.Selectors()[0], user.Selectors()[1:]
	c.selectorFields(own)
	c.out.BulkString("selectors")
	c.out.Array(len(others))
	for _, selector := range others {
		c.out.Map(3)
		c.selectorFields(selector)
	}
	return nil
}

func (c *call) selectorFields(s *acl.Selector) {
	c.textField("commands", strings.Join(s.CommandRules(), " "))
	c.textField("keys", strings.Join(s.KeyRules(), " "))
	c.textField("channels", strings.Join(s.ChannelRules(), " "))
}

func aclListing(describe func(*acl.User) string) func(*call) error {
	return func(c *call) error {
		users := c.server.access.users.Users()
		c.out.Array(len(users))
		for _, user := range users {
			c.out.BulkString(describe(user))
		}
		return nil
	}
}

func aclWhoAmI(c *call) error {
	c.out.BulkString(c.client.userName())
	return nil
}

func aclLoad(c *call) error {
	config := c.server.config.Load()
	if config.ACLFile == "" {
		return errNoACLFile
	}
	if err := c.server.access.loadFile(config); err != nil {
		return err
	}
	c.dismissClients()
	c.out.OK()
	return nil
}

func aclSave(c *call) error {
	config := c.server.config.Load()
	if config.ACLFile == "" {
		return errNoACLFile
	}
	if err := c.server.access.saveFile(config); err != nil {
		c.server.log.Warn("saving the ACL file failed", "error", err)
		return replyError("ERR There was an error trying to save the ACLs. Please check the server logs for more information")
	}
	c.out.OK()
	return nil
}

func aclGenPass(c *call) error {
	const maxBits = 4096
	bits := int64(256)
	arg, given, err := c.optionalACLArg()
	if given {
		bits, err = parseInt(arg)
	}
	if err != nil {
		return err
	}
	if bits <= 0 || bits > maxBits {
		return errorf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxBits)
	}
	var random [maxBits / 8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	c.out.BulkString(hex.EncodeToString(random[:])[:(bits+3)/4])
	return nil
}

func aclLog(c *call) error {
	count := int64(10)
	arg, given, err := c.optionalACLArg()
	if is(arg, "RESET") {
		c.server.access.denials.Clear()
		c.out.OK()
		return nil
	}
	if given {
		count, err = parseInt(arg)
	}
	if err != nil {
		return err
	}
	entries := c.server.access.denials.Latest(count)
	c.out.Array(len(entries))
	for _, entry := range entries {
		c.out.Map(10)
		c.intField("count", entry.Count)
		c.textField("reason", entry.Reason.String())
		c.textField("context", entry.Context)
		c.textField("object", entry.Object)
		c.textField("username", entry.Username)
		c.out.BulkString("age-seconds")
		c.out.Double(float64(time.Since(entry.Updated).Milliseconds()) / 1000)
		c.textField("client-info", entry.ClientInfo)
		c.intField("entry-id", entry.ID)
		c.intField("timestamp-created", entry.Created.UnixMilli())
		c.intField("timestamp-last-updated", entry.Updated.UnixMilli())
	}
	return nil
}

func aclDryRun(c *call) error {
	name, args := c.args[2], c.args[3:]
	account := c.server.access.users.Find(name)
	command, err := findCommand(args)
	switch {
	case account == nil:
		return errorf("ERR User '%s' not found", quoteArg(name, len(name)))
	case command == nil:
		return errorf("ERR Command '%s' not found", quoteArg(args[0], len(args[0])))
	case err != nil:
		return err
	}
	user := account.User()
	if v := judge(user, command, args, 0); v.reason != acl.Allowed {
		c.out.BulkString(v.explain(user))
	} else {
		c.out.OK()
	}
	return nil
}

// isDryRunSecret hides what the command that is tried would hide.
func isDryRunSecret(args [][]byte, i int) bool {
	const tried = 3
	if i <= tried {
		return false
	}
	command, _ := findCommand(args[tried:])
	return command != nil && command.secret != nil && command.secret(args[tried:], i-tried)
}
