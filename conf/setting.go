package conf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// setting is one row of the settings table. Files, the environment, flags,
// CONFIG and the documentation all read it.
type setting struct {
	name, alias string
	valkeyName  string // Valkey's other name for it, which no pattern of CONFIG GET matches.
	initial     string
	doc         string
	shape       shape
	set         func(*Config, string) error
	get         func(*Config) string
	// frozen is why CONFIG SET may not change the setting, or nil.
	frozen error
	// guarded keeps CONFIG SET away from clients that enable-protected-configs does not admit.
	guarded bool
	// refusal is why the setting may hold only its initial value, or nil.
	refusal error
	// remedy is what to do about a refusal at the start.
	remedy string
	// hidden keeps the value out of MONITOR and the slow log.
	hidden bool
	// unlisted makes CONFIG GET give the setting only for its exact name.
	unlisted bool
}

var (
	errImmutable = errors.New("can't set immutable config")
	errProtected = errors.New("can't set protected config")
)

var (
	settings       = slices.Concat(effectiveSettings, refusedSettings, ignoredSettings)
	settingsByName = indexSettings()
)

func indexSettings() map[string]*setting {
	index := map[string]*setting{}
	for _, s := range settings {
		for _, name := range s.names() {
			index[name] = s
		}
	}
	return index
}

func (s *setting) names() []string {
	return strings.Fields(s.name + " " + s.alias + " " + s.valkeyName)
}

// effective declares a setting that lives in a field of Config.
func effective[T any](name, initial string, form syntax[T], field func(*Config) *T, doc string) *setting {
	return &setting{
		name: name, initial: initial, doc: doc, shape: form.shape,
		get: func(c *Config) string { return form.format(*field(c)) },
		set: func(c *Config, text string) error {
			value, err := form.parse(text)
			if err == nil {
				*field(c) = value
			}
			return err
		},
	}
}

// ignored declares a setting that is validated and reads back, but changes nothing.
func ignored[T any](name, initial string, form syntax[T]) *setting {
	s := &setting{name: name, initial: initial, shape: form.shape}
	s.get = func(c *Config) string {
		if text, given := c.kept[name]; given {
			return text
		}
		return initial
	}
	s.set = func(c *Config, text string) error {
		value, err := form.parse(text)
		if err == nil {
			c.kept[name] = form.format(value)
		}
		return err
	}
	return s
}

// refused declares a setting whose initial value does nothing, and whose other
// values ask for a feature that cairn lacks. Once the feature exists, the row
// becomes a call of effective, with the same first three arguments.
func refused[T any](name, initial string, form syntax[T], feature, remedy string) *setting {
	s := ignored(name, initial, form)
	s.remedy = remedy
	s.doc, s.refusal = feature, fmt.Errorf("%w; only '%s' is accepted", unsupported(feature), initial)
	return s
}

func unsupported(feature string) error { return fmt.Errorf("cairn does not support %s", feature) }

// checkSupported fails if c asks for what cairn does not do.
func (s *setting) checkSupported(c *Config) error {
	if s.refusal != nil && s.get(c) != s.initial {
		return s.refusal
	}
	return nil
}

func (s *setting) also(alias string) *setting {
	s.alias = alias
	return s
}

func (s *setting) inValkey(name string) *setting {
	s.valkeyName = name
	return s
}

func (s *setting) immutable() *setting {
	s.frozen = errImmutable
	return s
}

// protected marks one of the places of Redis's data. A client that may change
// those learns which feature cairn lacks for it.
func (s *setting) protected(feature string) *setting {
	s.guarded, s.frozen = true, unsupported(feature)
	return s
}

// privileged leaves CONFIG SET of a setting to the clients that enable-protected-configs admits.
func (s *setting) privileged() *setting {
	s.guarded = true
	return s
}

func (s *setting) onlyByName() *setting {
	s.unlisted = true
	return s
}

func (s *setting) secret() *setting {
	s.hidden = true
	return s
}

// IsSecret reports whether a value given for name must not be shown. That
// includes unknown names, since one may be a misspelt requirepass.
func IsSecret(name string) bool {
	s := settingsByName[strings.ToLower(name)]
	return s == nil || s.hidden
}

// IsKnown reports whether name is a setting's.
func IsKnown(name string) bool { return settingsByName[strings.ToLower(name)] != nil }
