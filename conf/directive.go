package conf

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// directive is one line of a file, one variable or one flag. Most give a setting a value.
type directive struct {
	name   string // In lower case.
	words  []string
	source string // A file, a variable or the command line.
	line   int    // 0 outside files.
	flaw   error  // Why it could not be read, or nil.
}

func (d directive) place() string {
	if d.line == 0 {
		return d.source
	}
	return fmt.Sprintf("%s:%d", d.source, d.line)
}

// blame leaves out the value, which may be a password.
func (d directive) blame(cause error) error {
	if d.name == "" {
		return fmt.Errorf("%s: %w", d.place(), cause)
	}
	return fmt.Errorf("%s: %.64q: %w", d.place(), d.name, cause)
}

// holdsLines is for a directive whose first word is a name. A name has no space, so words that
// do are whole lines: a variable's value, or the elements of a YAML or TOML list.
func (d directive) holdsLines() bool { return len(d.words) > 0 && strings.Contains(d.words[0], " ") }

// otherDirectives are those that are not settings, since CONFIG cannot read or change them.
var otherDirectives = []string{"include", "user", "rename-command", "loadmodule"}

var errQuotes = errors.New("unbalanced quotes; close each quote, and leave a space after it")

func errOneWord(words []string) error {
	remedy := "put a value that has spaces in quotes"
	if len(words) == 0 {
		remedy = `give it a value, or "" for an empty one`
	} else if slices.ContainsFunc(words[1:], func(word string) bool { return strings.HasPrefix(word, "#") }) {
		remedy = "put the comment on a line of its own"
	}
	return fmt.Errorf("%w: it takes one, and has %d; %s", errWordCount, len(words), remedy)
}

// errUnknownSetting suggests the name that is nearest, if it is near enough to be a slip.
func errUnknownSetting(name string) error {
	const longestName, mostSlips = 64, 3
	name = name[:min(len(name), longestName)]
	distance := func(known string) int { return levenshtein.ComputeDistance(name, known) }
	known := append(slices.Sorted(maps.Keys(settingsByName)), otherDirectives...)
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= min(mostSlips, len(name)/2) {
		return fmt.Errorf("unknown setting; did you mean %s?", nearest)
	}
	return errors.New("unknown setting; remove it")
}
