package acl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"cairn/safefile"
)

// Draft is a set of users that is not in force yet. Its errors hold no passwords.
type Draft struct {
	dialect Dialect
	users   map[string]*User
}

// NewDraft has no users.
func NewDraft(d Dialect) *Draft { return &Draft{d, map[string]*User{}} }

// Add defines a user. Place says where, for errors.
func (d *Draft) Add(place, name string, rules []string) error {
	if hasSpace(name) {
		return fmt.Errorf("%s: %w", place, errBadName)
	}
	if d.users[name] != nil {
		return fmt.Errorf("%s: %w", place, errDuplicate)
	}
	blank := newUser(d.dialect, name)
	user, failures := blank.with(d.dialect, rules...)
	d.users[name] = cmp.Or(user, blank)
	var texts []string
	malformed := false
	for _, failure := range failures {
		// One malformed rule often spoils the next ones, but each unknown name is news.
		if unknown := errors.Is(failure.Cause, errUnknownName); unknown || !malformed {
			texts, malformed = append(texts, place+": "+failure.discreet()), malformed || !unknown
		}
	}
	if texts != nil {
		return Error(strings.Join(texts, ". "))
	}
	return nil
}

// ReadFile reads an ACL file. The error names every line that is wrong.
func ReadFile(d Dialect, path string) (*Draft, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, Error(fmt.Sprintf("Error loading ACLs, opening file '%s': %v", path, errors.Unwrap(err)))
	}
	return parseFile(d, path, string(content))
}

func parseFile(d Dialect, path, content string) (*Draft, error) {
	draft, problems := NewDraft(d), ""
	for i, line := range strings.Split(strings.TrimPrefix(content, "\uFEFF"), "\n") {
		place := fmt.Sprintf("%s:%d", path, i+1)
		switch words := strings.Split(strings.Trim(line, " \t\r"), " "); {
		case words[0] == "" || words[0][0] == '#':
		case words[0] != "user" || len(words) < 2:
			problems += place + " should start with user keyword followed by the username. "
		case draft.users[words[1]] != nil:
			problems += fmt.Sprintf("WARNING: Duplicate user '%s' found on line %d. ", words[1], i+1)
		default:
			if err := draft.Add(place, words[1], words[2:]); err != nil {
				problems += err.Error() + ". "
			}
		}
	}
	if problems != "" {
		return nil, Error(problems + "WARNING: ACL errors detected, no change to the previously active ACL rules was performed")
	}
	return draft, nil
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
