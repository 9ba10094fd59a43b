package server

import (
	"fmt"
	"time"

	"cairn/server/acl"
)

func init() {
	addInfo("Stats", func(r *infoReport) {
		counts := r.server.access.denials.Counts()
		r.number("acl_access_denied_auth", counts[acl.DeniedAuth])
		r.number("acl_access_denied_cmd", counts[acl.DeniedCommand])
		r.number("acl_access_denied_key", counts[acl.DeniedKey])
		r.number("acl_access_denied_channel", counts[acl.DeniedChannel])
		r.number("acl_access_denied_tls_cert", counts[acl.DeniedCertificate])
	})
}

// verdict is the outcome of a check. Object is the command, key or channel that was denied.
type verdict struct {
	reason acl.Reason
	object string
}

// authorize checks a command, its keys and its channels against the client's
// user, and logs a denial.
func (c *call) authorize(command *command, args [][]byte, within enclosure) error {
	user := c.client.user()
	if user.Unrestricted() {
		return nil
	}
	v := judge(user, command, args, 0)
	if v.reason == acl.Allowed {
		return nil
	}
	c.client.logDenial(acl.Denial{Reason: v.reason, Context: c.client.denialContext(within), Object: v.object, Username: user.Name()})
	switch {
	case within == withinExec:
		return replyError("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
			"This command is no longer allowed for the following reason: " + execDenials[v.reason])
	case v.reason == acl.DeniedCommand:
		return replyError("NOPERM " + v.explain(user))
	}
	return errorf("NOPERM No permissions to access a %v", v.reason)
}

var execDenials = map[acl.Reason]string{
	acl.DeniedCommand: "no permission to execute the command or subcommand",
	acl.DeniedKey:     "no permission to touch the specified keys",
	acl.DeniedChannel: "no permission to access one of the channels used as arguments",
}

// permits is authorize without its log and its counters. The arity must be right.
func (c *call) permits(command *command, args [][]byte) bool {
	return judge(c.client.user(), command, args, 0).reason == acl.Allowed
}

// mayReadAnyKey reports whether the running command may read keys that it does not name.
func (c *call) mayReadAnyKey() bool {
	return judge(c.client.user(), c.command, c.args, acl.Read).reason == acl.Allowed
}

func judge(user *acl.User, command *command, args [][]byte, anyKey acl.Access) verdict {
	if user.Unrestricted() || command.flags&noAuth != 0 {
		return verdict{}
	}
	var room [8]acl.Key
	request := acl.Request{Command: command.index, Keys: room[:0], AnyKey: anyKey}
	if len(args) > 1 {
		request.FirstArg = args[1]
	}
	for _, use := range append(command.keyUses(args), command.keysAfterRepeats(args)...) {
		request.Keys = append(request.Keys, acl.Key{Name: use.name, Needs: use.flags.needs()})
	}
	request.Channels, request.Patterns = command.channels(args)
	switch reason, i := user.Check(&request); {
	case reason == acl.DeniedChannel:
		return verdict{reason, string(request.Channels[i])}
	case reason == acl.DeniedKey && i < len(request.Keys):
		return verdict{reason, string(request.Keys[i].Name)}
	default:
		return verdict{reason, command.fullName}
	}
}

// keysAfterRepeats returns the keys after each repetition of a keyword. A key
// specification stops at the first, but in "STORE a STORE b" it is b that is written.
func (c *command) keysAfterRepeats(args [][]byte) (uses []keyUse) {
	for _, spec := range c.keys {
		if spec.keyword == "" {
			continue
		}
		seen := false
		for at := spec.index; at < len(args); at++ {
			if !is(args[at], spec.keyword) {
				continue
			}
			if spec.index = at; seen {
				first, last, step, _ := spec.locate(args)
				for i := first; i <= last; i += step {
					uses = append(uses, keyUse{args[i], spec.flags})
				}
			}
			seen = true
		}
	}
	return uses
}

func (v verdict) explain(user *acl.User) string {
	verb := "access"
	if v.reason == acl.DeniedCommand {
		verb = "run"
	}
	return fmt.Sprintf("User %s has no permissions to %s the '%s' %v", user.Name(), verb, v.object, v.reason)
}

func (flags keyFlags) needs() (access acl.Access) {
	if flags&keyAccess != 0 {
		access |= acl.Read
	}
	if flags&(keyInsert|keyUpdate|keyDelete) != 0 {
		access |= acl.Write
	}
	return access
}

// channels returns those that a call needs permission for. Leaving one needs none.
func (c *command) channels(args [][]byte) (names [][]byte, arePatterns bool) {
	switch c.fullName {
	case "publish", "spublish":
		return args[1:2], false
	case "subscribe", "ssubscribe":
		return args[1:], false
	case "psubscribe":
		return args[1:], true
	}
	return nil, false
}

func (c *client) denialContext(within enclosure) string {
	switch {
	case within == withinScript:
		return "lua"
	case c.transaction.open:
		return "multi"
	}
	return "toplevel"
}

func (c *client) logDenial(denial acl.Denial) {
	c.server.access.denials.Add(denial, c.currentLine(), time.Now(), c.server.config.Load().ACLLogMaxLen)
}
