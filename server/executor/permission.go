package executor

import (
	"time"

	"cairn/conf"
	"cairn/server/access"
	"cairn/server/acl"
	"cairn/server/command"
	"cairn/server/session"
	"cairn/server/transport"
)

var execDenials = map[acl.Reason]string{
	acl.DeniedCommand:  "no permission to execute the command or subcommand",
	acl.DeniedDatabase: "no permission to access the database",
	acl.DeniedKey:      "no permission to touch the specified keys",
	acl.DeniedChannel:  "no permission to access one of the channels used as arguments",
}

// checkPermitted holds a command, its keys and its channels to the client's user, and logs a denial.
func checkPermitted(c *Call, r *command.Request) error {
	user := c.Session.Login.User()
	if user.Unrestricted() {
		return nil
	}
	selected := c.Session.DB
	if c.Session.Queue.Open && r.Within == command.TopLevel { // A SELECT may be queued before it. EXEC checks again.
		selected = access.UnknownDatabase
	}
	v := access.Judge(user, r.Spec, r.Args, selected, 0)
	if v.Allows() {
		return nil
	}
	c.Executor.LogDenial(c.Session, r.Within, acl.Denial{Reason: v.Reason, Object: v.Object, Username: user.Name()})
	reason := "No permissions to access a " + v.Reason.String()
	switch v.Reason {
	case acl.DeniedCommand:
		reason = v.Explain(user)
	case acl.DeniedDatabase:
		reason = "No permissions to access database"
	}
	switch r.Within {
	case command.WithinExec:
		return command.Error("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
			"This command is no longer allowed for the following reason: " + execDenials[v.Reason])
	case command.WithinScript:
		return command.Error("ERR ACL failure in script: " + reason)
	}
	return command.Error("NOPERM " + reason)
}

// LogDenial adds to ACL LOG.
func (e *Executor) LogDenial(s *session.Session, within command.Enclosure, denial acl.Denial) {
	switch {
	case within == command.WithinScript:
		denial.Context = "lua"
	case s.Queue.Open:
		denial.Context = "multi"
	default:
		denial.Context = "toplevel"
	}
	e.Access.Denials.Add(denial, s.CurrentLine(), time.Now(), e.Config.Load().ACLLogMaxLen)
}

// Permits reports whether the client may run a command, and logs nothing. The arity must be right.
func (c *Call) Permits(spec *command.Spec, args [][]byte) bool {
	return access.Judge(c.Session.Login.User(), spec, args, c.Session.DB, 0).Allows()
}

// MayReadAnyKey reports whether the running command may read keys that it does not name.
// What is replayed was judged where it first ran.
func (c *Call) MayReadAnyKey() bool {
	return c.Within == command.WithinReplay || access.Judge(c.Session.Login.User(), c.Spec, c.Args, c.Session.DB, acl.Read).Allows()
}

// MayReplaceAllData reports whether the client may do, by other commands, what replaying any write could.
func (c *Call) MayReplaceAllData() bool {
	args := [][]byte{[]byte("flushall")}
	flush, err := c.Table.FindReplayed(args) // It may have been renamed.
	return err == nil && access.Judge(c.Session.Login.User(), flush, args, c.Session.DB, acl.Read|acl.Write).Allows()
}

// Passes is the check of enable-protected-configs and enable-debug-command.
func (c *Call) Passes(gate conf.Gate) bool {
	return gate.Admits(transport.IsLocal(c.Session.Conn.Peer()))
}
