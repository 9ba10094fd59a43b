package access

import (
	"fmt"
	"slices"
	"strconv"

	"cairn/server/acl"
	"cairn/server/command"
)

// Verdict is the outcome of a check.
type Verdict struct {
	Reason acl.Reason
	// Object is the command, database, key or channel that was denied.
	Object string
}

// Allows reports whether nothing was denied.
func (v Verdict) Allows() bool { return v.Reason == acl.Allowed }

// UnknownDatabase stands for the selected database where it is too early to tell which that will be.
const UnknownDatabase = -2

// Judge checks a command, its databases, its keys and its channels. The arity must be right.
// The argument anyKey is the access that the command needs to keys that it does not name.
func Judge(user *acl.User, spec *command.Spec, args [][]byte, selected int, anyKey acl.Access) Verdict {
	if user.Unrestricted() || spec.Has(command.NoAuth) {
		return Verdict{}
	}
	var room [8]acl.Key
	request := acl.Request{Command: spec.Index, Keys: room[:0], AnyKey: anyKey}
	var databases [2]int
	request.Databases = slices.DeleteFunc(spec.DatabasesUsed(databases[:0], args, selected), func(db int) bool { return db == UnknownDatabase })
	if len(args) > 1 {
		request.FirstArg = args[1]
	}
	for _, use := range append(spec.KeyUses(args), spec.KeysAfterRepeats(args)...) {
		request.Keys = append(request.Keys, acl.Key{Name: use.Name, Needs: accessFor(use.Flags)})
	}
	if spec.Channels != nil {
		request.Channels, request.Patterns = spec.Channels(args)
	}
	switch reason, i := user.Check(&request); {
	case reason == acl.DeniedDatabase && request.Databases[i] != command.AllDatabases:
		return Verdict{reason, strconv.Itoa(request.Databases[i])}
	case reason == acl.DeniedChannel:
		return Verdict{reason, string(request.Channels[i])}
	case reason == acl.DeniedKey && i < len(request.Keys):
		return Verdict{reason, string(request.Keys[i].Name)}
	default:
		return Verdict{reason, spec.FullName}
	}
}

// Explain is Redis's sentence for a denial.
func (v Verdict) Explain(user *acl.User) string {
	if v.Reason == acl.DeniedDatabase {
		return fmt.Sprintf("User %s has no permissions to access database %s", user.Name(), v.Object)
	}
	verb := "access"
	if v.Reason == acl.DeniedCommand {
		verb = "run"
	}
	return fmt.Sprintf("User %s has no permissions to %s the '%s' %v", user.Name(), verb, v.Object, v.Reason)
}

func accessFor(flags command.KeyFlags) (access acl.Access) {
	if flags&command.KeyAccess != 0 {
		access |= acl.Read
	}
	if flags&(command.KeyInsert|command.KeyUpdate|command.KeyDelete) != 0 {
		access |= acl.Write
	}
	return access
}
