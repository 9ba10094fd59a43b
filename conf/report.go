package conf

import (
	"errors"
	"fmt"
	"slices"
)

// Report is all that was found in reading the settings. Each finding begins with its place, such as redis.conf:12.
type Report struct {
	// Config has what could be read. It is fit for a server only if there are no problems.
	Config *Config
	// Problems stop a start.
	Problems []error
	// Warnings tell of lines that do not do what they did in Redis.
	Warnings []string
	// WithoutEffect names the lines that are accepted and change nothing.
	WithoutEffect []string

	last map[*setting]directive // What gave each setting its value.
}

// Err is all of the problems, one on each line, or nil.
func (r *Report) Err() error {
	if len(r.Problems) > 1 {
		return fmt.Errorf("the settings have %d problems:\n%w", len(r.Problems), errors.Join(r.Problems...))
	}
	return errors.Join(r.Problems...)
}

// Gives reports whether a setting was given a value.
func (r *Report) Gives(name string) bool {
	_, given := r.last[settingsByName[name]]
	return given
}

// Place is where a setting was given its value.
func (r *Report) Place(name string) string { return r.last[settingsByName[name]].place() }

// Blame adds a problem, at the first of the settings that was given. A nil cause adds none.
func (r *Report) Blame(cause error, names ...string) {
	if cause == nil {
		return
	}
	if i := slices.IndexFunc(names, r.Gives); i >= 0 {
		cause = r.last[settingsByName[names[i]]].blame(cause)
	}
	r.Problems = append(r.Problems, cause)
}

func (r *Report) warn(d directive, why string) { r.Warnings = append(r.Warnings, d.place()+": "+why) }

func (r *Report) noteNoEffect(d directive) {
	r.WithoutEffect = append(r.WithoutEffect, fmt.Sprintf("%s: %.64q", d.place(), d.name))
}
