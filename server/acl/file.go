package acl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/safefile"
)

// Draft is a set of users that is not in force yet. Its errors hold no passwords.
type Draft struct {
	dialect  Dialect
	users    map[string]*User
	flaws    []flaw
	warnings []string
}

// flaw is something wrong with a definition, in two wordings.
type flaw struct {
	reply   string // Redis's, for ACL LOAD.
	problem error  // The place, the cause and what to do, for a start.
}

// NewDraft has no users.
func NewDraft(d Dialect) *Draft { return &Draft{dialect: d, users: map[string]*User{}} }

// Problems is all that is wrong with the definitions. If there are any, the draft must not be used.
func (d *Draft) Problems() (problems []error) {
	for _, f := range d.flaws {
		problems = append(problems, f.problem)
	}
	return problems
}

// Warnings tell of definitions that may not mean what they once did.
func (d *Draft) Warnings() []string { return d.warnings }

func (d *Draft) note(reply, problem, remedy string) {
	d.flaws = append(d.flaws, flaw{reply, Error(problem + "; " + remedy)})
}

// Add defines a user. Place says where, for errors.
func (d *Draft) Add(place, name string, rules []string) {
	fail := func(cause, remedy string) { d.note(place+": "+cause, place+": "+cause, remedy) }
	if hasSpace(name) {
		fail(errBadName.Error(), "choose another name")
		return
	}
	if d.users[name] != nil {
		fail(errDuplicate.Error(), "join the two lines")
		return
	}
	blank := newUser(d.dialect, name)
	user, failures := blank.with(d.dialect, rules...)
	d.users[name] = cmp.Or(user, blank)
	malformed := false
	for _, failure := range failures {
		// One malformed rule often spoils the next ones, but each unknown name is news.
		if unknown := errors.Is(failure.Cause, errUnknownName); unknown || !malformed {
			fail(failure.discreet(), fmt.Sprintf("correct or remove rule %d of the line", failure.Index+1))
			malformed = malformed || !unknown
		}
	}
	if failures == nil && user.lostChannels(d.dialect, rules) {
		d.warnings = append(d.warnings, fmt.Sprintf("%s: the user %.64q may use no channel, though Redis 6 gave it all; "+
			"add &* to keep that, or resetchannels to say that it needs none", place, name))
	}
}

// lostChannels reports whether a user may publish or subscribe, and its rules leave its channels to a default that gives none.
func (u *User) lostChannels(d Dialect, rules []string) bool {
	aboutChannels := func(rule string) bool {
		rule = lower(strings.Trim(rule, "()"))
		return strings.HasPrefix(rule, "&") || rule == "allchannels" || rule == "resetchannels"
	}
	mayRun := func(name string) bool {
		id, known := d.Catalog.ids[name]
		return known && u.selectors[0].allowed[id]
	}
	return u.enabled && !d.AllChannels && !slices.ContainsFunc(rules, aboutChannels) && (mayRun("publish") || mayRun("subscribe"))
}

// AddFile defines the users of an ACL file.
func (d *Draft) AddFile(path string) {
	content, err := os.ReadFile(path)
	if err != nil {
		reply := errOpening(path, err).Error()
		d.note(reply, reply, "create the file, or correct aclfile")
		return
	}
	d.addLines(path, string(content))
}

func errOpening(path string, cause error) error {
	return Error(fmt.Sprintf("Error loading ACLs, opening file '%s': %v", path, errors.Unwrap(cause)))
}

func (d *Draft) addLines(path, content string) {
	for i, line := range strings.Split(strings.TrimPrefix(content, "\uFEFF"), "\n") {
		place := fmt.Sprintf("%s:%d", path, i+1)
		switch words := strings.Split(strings.Trim(line, " \t\r"), " "); {
		case words[0] == "" || words[0][0] == '#':
		case words[0] != "user" || len(words) < 2:
			d.note(place+" should start with user keyword followed by the username", place+": it defines no user", "begin it with user and a name")
		case d.users[words[1]] != nil:
			d.note(fmt.Sprintf("WARNING: Duplicate user '%s' found on line %d", words[1], i+1), place+": "+errDuplicate.Error(), "join the two lines")
		default:
			d.Add(place, words[1], words[2:])
		}
	}
}

// ReadFile reads an ACL file for ACL LOAD. The error names every line that is wrong.
func ReadFile(d Dialect, path string) (*Draft, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, errOpening(path, err)
	}
	return parseFile(d, path, string(content))
}

func parseFile(d Dialect, path, content string) (*Draft, error) {
	draft := NewDraft(d)
	draft.addLines(path, content)
	if draft.flaws == nil {
		return draft, nil
	}
	var reply strings.Builder
	for _, f := range draft.flaws {
		reply.WriteString(f.reply + ". ")
	}
	return nil, Error(reply.String() + "WARNING: ACL errors detected, no change to the previously active ACL rules was performed")
}

// WriteFile replaces an ACL file atomically and durably. Only its owner can read it.
func WriteFile(path string, users []*User) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return safefile.PublishSecret(context.Background(), path, func(out io.Writer) error {
		for _, user := range users {
			if _, err := fmt.Fprintln(out, user); err != nil {
				return err
			}
		}
		return nil
	})
}
