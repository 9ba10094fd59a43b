package users

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"cairn/server/access"
	"cairn/server/acl"
	"cairn/server/command"
	"cairn/server/executor"
)

func (f *family) usersRows() []command.Spec {
	const anyone = command.NoScript | command.Loading | command.Stale
	const flags = command.Admin | anyone
	return command.Group("server", []command.Spec{
		{Name: "acl", Arity: -2, Summary: "Holds the commands about users and their permissions.", Subcommands: []command.Spec{
			{Name: "cat", Arity: -2, Flags: anyone, Run: executor.Bind(aclCat),
				Usage: "[category]", Summary: "Lists the categories, or the commands of one."},
			{Name: "deluser", Arity: -3, Flags: flags, Tips: command.OnEveryNode, Secret: command.SecretFrom(2), Run: executor.Bind(aclDelUser),
				Usage: "username ...", Summary: "Deletes users and disconnects their clients."},
			{Name: "dryrun", Arity: -4, Flags: flags, Secret: f.isDryRunSecret, Run: executor.Bind(aclDryRun),
				Usage: "username command [arg ...]", Summary: "Tells whether a user may run a command, without running it."},
			{Name: "genpass", Arity: -2, Flags: anyone, Run: executor.Bind(aclGenPass),
				Usage: "[bits]", Summary: "Makes a random password, by default of 256 bits."},
			{Name: "getuser", Arity: 3, Flags: flags, Secret: command.SecretFrom(2), Run: executor.Bind(aclGetUser),
				Usage: "username", Summary: "Describes a user's rules, field by field."},
			{Name: "list", Arity: 2, Flags: flags, Run: executor.Bind(aclListing((*acl.User).String)), Summary: "Gives each user as a line of an ACL file."},
			{Name: "load", Arity: 2, Flags: flags, Run: executor.Bind(aclLoad),
				Summary: "Replaces the users with those of the ACL file, if all of it is valid."},
			{Name: "log", Arity: -2, Flags: flags, Run: executor.Bind(aclLog),
				Usage: "[count | RESET]", Summary: "Gives the latest denials, or forgets them."},
			{Name: "save", Arity: 2, Flags: flags, Tips: command.OnEveryNode, Run: executor.Bind(aclSave), Summary: "Writes the users to the ACL file."},
			{Name: "setuser", Arity: -3, Flags: flags, Tips: command.OnEveryNode, Secret: command.SecretFrom(2), Run: executor.Bind(aclSetUser),
				Usage: "username [rule ...]", Summary: "Creates or changes a user, by all of the rules or none."},
			{Name: "users", Arity: 2, Flags: flags, Run: executor.Bind(aclListing((*acl.User).Name)), Summary: "Lists the users' names."},
			{Name: "whoami", Arity: 2, Flags: anyone, Run: executor.Bind(aclWhoAmI), Summary: "Names the connection's user."},
			command.HelpRow(),
		}},
	})
}

const errNoACLFile command.Error = "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the " +
	"ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users " +
	"in the Redis configuration."

// optionalACLArg returns the one argument that a subcommand may have.
func optionalACLArg(c *executor.Call) (arg []byte, given bool, err error) {
	switch len(c.Args) {
	case 2:
		return nil, false, nil
	case 3:
		return c.Args[2], true, nil
	}
	return nil, false, c.ErrSubcommandSyntax()
}

func aclCat(c *executor.Call) error {
	name, given, err := optionalACLArg(c)
	if err != nil {
		return err
	}
	if !given {
		c.Out.Strings(command.CategoryNames...)
		return nil
	}
	category := command.CategoriesNamed(string(bytes.ToLower(name)))
	if category == 0 {
		return command.Errorf("ERR Unknown category '%s'", command.QuoteArg(name, 128))
	}
	var names []string
	for _, row := range c.Table.All() {
		if row.ACLCategories()&category != 0 {
			names = append(names, row.FullName)
		}
	}
	c.Out.Strings(names...)
	return nil
}

func aclSetUser(c *executor.Call) error {
	a := c.Executor.Access
	if err := a.Users.Set(a.Dialect(c.Config()), string(c.Args[2]), command.ArgStrings(c.Args[3:])...); err != nil {
		return err
	}
	dismissClients(c)
	c.Out.OK()
	return nil
}

func aclDelUser(c *executor.Call) error {
	deleted, err := c.Executor.Access.Users.Delete(command.ArgStrings(c.Args[2:])...)
	if err != nil {
		return err
	}
	dismissClients(c)
	c.Out.Int(deleted)
	return nil
}

func aclGetUser(c *executor.Call) error {
	account := c.Executor.Access.Users.Find(c.Args[2])
	var user *acl.User
	if account != nil {
		user = account.User()
	}
	if account == nil || account.Deleted() {
		c.Out.Null()
		return nil
	}
	own, others := user.Selectors()[0], user.Selectors()[1:]
	c.Out.Map(6 + len(own.DatabaseRules()))
	c.Out.BulkString("flags")
	c.Out.Set(len(user.Flags()))
	c.Out.BulkStrings(user.Flags()...)
	c.Out.BulkString("passwords")
	c.Out.Strings(user.PasswordHashes()...)
	selectorFields(c, own)
	c.Out.BulkString("selectors")
	c.Out.Array(len(others))
	for _, selector := range others {
		c.Out.Map(3 + len(selector.DatabaseRules()))
		selectorFields(c, selector)
	}
	return nil
}

func selectorFields(c *executor.Call, s *acl.Selector) {
	c.Out.TextField("commands", strings.Join(s.CommandRules(), " "))
	c.Out.TextField("keys", strings.Join(s.KeyRules(), " "))
	c.Out.TextField("channels", strings.Join(s.ChannelRules(), " "))
	for _, rule := range s.DatabaseRules() {
		c.Out.TextField("databases", rule)
	}
}

func aclListing(describe func(*acl.User) string) func(*executor.Call) error {
	return func(c *executor.Call) error {
		users := c.Executor.Access.Users.Users()
		c.Out.Array(len(users))
		for _, user := range users {
			c.Out.BulkString(describe(user))
		}
		return nil
	}
}

func aclWhoAmI(c *executor.Call) error {
	c.Out.BulkString(c.Session.Login.User().Name())
	return nil
}

func aclLoad(c *executor.Call) error {
	config := c.Config()
	if config.ACLFile == "" {
		return errNoACLFile
	}
	if err := c.Executor.Access.LoadFile(config); err != nil {
		return err
	}
	dismissClients(c)
	c.Out.OK()
	return nil
}

func aclSave(c *executor.Call) error {
	config := c.Config()
	if config.ACLFile == "" {
		return errNoACLFile
	}
	if err := c.Executor.Access.SaveFile(config); err != nil {
		c.Executor.Log.Warn("saving the ACL file failed", "error", err)
		return command.Error("ERR There was an error trying to save the ACLs. Please check the server logs for more information")
	}
	c.Out.OK()
	return nil
}

func aclGenPass(c *executor.Call) error {
	const maxBits = 4096
	bits := int64(256)
	arg, given, err := optionalACLArg(c)
	if given {
		bits, err = command.ParseInt(arg)
	}
	if err != nil {
		return err
	}
	if bits <= 0 || bits > maxBits {
		return command.Errorf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxBits)
	}
	var random [maxBits / 8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	c.Out.BulkString(hex.EncodeToString(random[:])[:(bits+3)/4])
	return nil
}

func aclLog(c *executor.Call) error {
	count := int64(10)
	arg, given, err := optionalACLArg(c)
	if command.Is(arg, "RESET") {
		c.Executor.Access.Denials.Clear()
		c.Out.OK()
		return nil
	}
	if given {
		count, err = command.ParseInt(arg)
	}
	if err != nil {
		return err
	}
	entries := c.Executor.Access.Denials.Latest(count)
	c.Out.Array(len(entries))
	for _, entry := range entries {
		c.Out.Map(10)
		c.Out.IntField("count", entry.Count)
		c.Out.TextField("reason", entry.Reason.String())
		c.Out.TextField("context", entry.Context)
		c.Out.TextField("object", entry.Object)
		c.Out.TextField("username", entry.Username)
		c.Out.BulkString("age-seconds")
		c.Out.Double(float64(time.Since(entry.Updated).Milliseconds()) / 1000)
		c.Out.TextField("client-info", entry.ClientInfo)
		c.Out.IntField("entry-id", entry.ID)
		c.Out.IntField("timestamp-created", entry.Created.UnixMilli())
		c.Out.IntField("timestamp-last-updated", entry.Updated.UnixMilli())
	}
	return nil
}

func aclDryRun(c *executor.Call) error {
	name, args := c.Args[2], c.Args[3:]
	account := c.Executor.Access.Users.Find(name)
	spec, err := c.Table.Find(args)
	switch {
	case account == nil:
		return command.Errorf("ERR User '%s' not found", command.QuoteArg(name, len(name)))
	case spec == nil:
		return command.Errorf("ERR Command '%s' not found", command.QuoteArg(args[0], len(args[0])))
	case err != nil:
		return err
	}
	user := account.User()
	if v := access.Judge(user, spec, args, c.Session.DB, 0); !v.Allows() {
		c.Out.BulkString(v.Explain(user))
	} else {
		c.Out.OK()
	}
	return nil
}

// isDryRunSecret hides what the command that is tried would hide.
func (f *family) isDryRunSecret(args [][]byte, i int) bool {
	const tried = 3
	if i <= tried {
		return false
	}
	spec, _ := f.table().Find(args[tried:])
	return spec != nil && spec.Secret != nil && spec.Secret(args[tried:], i-tried)
}

// dismissClients follows a change of users. It disconnects the clients that have
// lost their user or a channel that they listen to, the caller's own after its reply.
func dismissClients(c *executor.Call) {
	for _, other := range c.Executor.Sessions.All() {
		switch {
		case other.MayStay(&c.Executor.Hub):
		case other == c.Session:
			other.Closing = true
		default:
			other.Conn.Interrupt(0)
		}
	}
}
