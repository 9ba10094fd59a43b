package server

import (
	"strings"
	"testing"
)

// outline shows a tree with ? for optional, + for multiple and ! for a token that repeats.
func outline(arguments []argument, separator string) string {
	var texts []string
	for _, a := range arguments {
		text := map[argumentKind]string{valueArgument: a.name, keyArgument: "@" + a.name}[a.kind]
		if a.parts != nil {
			text = "(" + outline(a.parts, map[argumentKind]string{blockArgument: " ", oneOfArgument: "|"}[a.kind]) + ")"
		}
		text = strings.Trim(a.token+"="+text, "=")
		for _, flag := range a.flagNames() {
			text += map[string]string{"optional": "?", "multiple": "+", "multiple_token": "!"}[flag]
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, separator)
}

func TestParseUsage(t *testing.T) {
	for usage, want := range map[string]string{
		"":                                  "",
		"key element ...":                   "@key element+",
		"key [key ...]":                     "@key+",
		"key field value [field value ...]": "@key (field value)+",
		"<key value> ...":                   "(@key value)+",
		"[NX | EX seconds] [GET]":           "(NX|EX=seconds)? GET?",
		"[LIMIT offset count]":              "LIMIT=(offset count)?",
		"[count [WITHVALUES]]":              "(count WITHVALUES?)?",
		"[WEIGHTS weight ...]":              "WEIGHTS=weight?+",
		"[WEIGHTS weight [weight ...]]":     "WEIGHTS=weight?+",
		"[GET pattern [GET pattern ...]]":   "GET=pattern?+!",
		"[AGGREGATE <SUM | MIN>]":           "AGGREGATE=(SUM|MIN)?",
	} {
		if arguments, err := parseUsage(usage); err != nil || outline(arguments, " ") != want {
			t.Errorf("%s: got %s, %v; want %s", usage, outline(arguments, " "), err, want)
		}
	}
	for _, usage := range []string{"[", "[]", "a]", "<a", "<a |>", "[a>", "... a", "a | b", "Mixed", "a.b"} {
		if _, err := parseUsage(usage); err == nil {
			t.Errorf("%s was accepted", usage)
		}
	}
}

// fewestWords is the length of the shortest call that fits.
func fewestWords(a argument) (n int) {
	if a.optional {
		return 0
	}
	for i, part := range a.parts {
		if a.kind == blockArgument || i == 0 {
			n += fewestWords(part)
		} else {
			n = min(n, fewestWords(part))
		}
	}
	if a.kind == valueArgument || a.kind == keyArgument {
		n++
	}
	if a.token != "" {
		n++
	}
	return n
}

func TestEveryRowIsWellFormed(t *testing.T) {
	for _, row := range allCommands {
		arguments, err := parseUsage(row.usage)
		if err != nil || row.summary == "" {
			t.Errorf("%s: summary %q, usage: %v", row.fullName, row.summary, err)
		}
		words := 1 + strings.Count(row.fullName, "|") + fewestWords(argument{kind: blockArgument, parts: arguments})
		if row.run != nil && words != max(row.arity, -row.arity) {
			t.Errorf("%s has arity %d, but its usage needs %d words", row.fullName, row.arity, words)
		}
		for _, name := range row.categories {
			if categoriesNamed(name) == 0 {
				t.Errorf("%s has the unknown category %s", row.fullName, name)
			}
		}
	}
}

func FuzzParseUsage(f *testing.F) {
	f.Add("key [NX | EX seconds] <a b> ... c [c ...]")
	f.Fuzz(func(t *testing.T, usage string) {
		_, err := parseUsage(usage)
		if err == nil && strings.Count(usage, "[") != strings.Count(usage, "]") {
			t.Errorf("%q was accepted", usage)
		}
	})
}
