package command

import (
	"strings"
	"testing"
)

// outline shows a tree with ? for .Optional, + for multiple and ! for a token that repeats.
func outline(arguments []Argument, separator string) string {
	var texts []string
	for _, a := range arguments {
		text := map[ArgumentKind]string{ValueArgument: a.Name, KeyArgument: "@" + a.Name}[a.Kind]
		if a.Parts != nil {
			text = "(" + outline(a.Parts, map[ArgumentKind]string{BlockArgument: " ", OneOfArgument: "|"}[a.Kind]) + ")"
		}
		text = strings.Trim(a.Token+"="+text, "=")
		for _, flag := range a.FlagNames() {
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
		if arguments, err := ParseUsage(usage); err != nil || outline(arguments, " ") != want {
			t.Errorf("%s: got %s, %v; want %s", usage, outline(arguments, " "), err, want)
		}
	}
	for _, usage := range []string{"[", "[]", "a]", "<a", "<a |>", "[a>", "... a", "a | b", "Mixed", "a.b"} {
		if _, err := ParseUsage(usage); err == nil {
			t.Errorf("%s was accepted", usage)
		}
	}
}

func FuzzParseUsage(f *testing.F) {
	f.Add("key [NX | EX seconds] <a b> ... c [c ...]")
	f.Fuzz(func(t *testing.T, usage string) {
		_, err := ParseUsage(usage)
		if err == nil && strings.Count(usage, "[") != strings.Count(usage, "]") {
			t.Errorf("%q was accepted", usage)
		}
	})
}
