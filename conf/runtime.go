package conf

import (
	"fmt"
	"slices"
	"strings"

	"cairn/codec"
)

// Pair is a setting's name and value.
type Pair struct{ Name, Value string }

// Get is CONFIG GET. As in Redis, a name without wildcards comes back as it was written.
func (c *Config) Get(patterns ...string) []Pair {
	var pairs []Pair
	seen := map[string]bool{}
	add := func(name, shown string) {
		if s := settingsByName[name]; s != nil && !seen[name] {
			seen[name], pairs = true, append(pairs, Pair{shown, s.get(c)})
		}
	}
	for _, pattern := range patterns {
		lower := strings.ToLower(pattern)
		if !strings.ContainsAny(pattern, "*?[") {
			add(lower, pattern)
			continue
		}
		glob := []byte(lower)
		for _, s := range settings {
			for _, name := range s.names() {
				if !s.unlisted && name != s.valkeyName && codec.MatchGlob(glob, []byte(name)) {
					add(name, name)
				}
			}
		}
	}
	return pairs
}

// With is CONFIG SET. It returns a changed copy, or the text of Redis's error.
func (c *Config) With(changes ...Pair) (*Config, error) { return c.WithRights(false, changes...) }

// WithRights is With for a client that may, if privileged, change protected settings.
func (c *Config) WithRights(privileged bool, changes ...Pair) (*Config, error) {
	var names []string
	for _, change := range changes {
		name := strings.ToLower(change.Name)
		switch s := settingsByName[name]; {
		case s == nil:
			return nil, replyText(fmt.Sprintf("Unknown option or number of arguments for CONFIG SET - '%s'", change.Name))
		case s.guarded && !privileged:
			return nil, SetFailed(change.Name, errProtected.Error())
		case s.frozen != nil:
			return nil, SetFailed(change.Name, s.frozen.Error())
		case slices.Contains(names, name):
			return nil, SetFailed(change.Name, "duplicate parameter")
		}
		names = append(names, name)
	}
	next := c.clone()
	for i, name := range names {
		s := settingsByName[name]
		err := s.set(next, changes[i].Value)
		if err == nil {
			err = s.checkSupported(next)
		}
		if err != nil {
			return nil, SetFailed(name, err.Error())
		}
	}
	return next, nil
}

// SetFailed is CONFIG SET's error about one setting.
func SetFailed(name, cause string) error {
	return fmt.Errorf("CONFIG SET failed (possibly related to argument '%s') - %s", name, cause)
}
