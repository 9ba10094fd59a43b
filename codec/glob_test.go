package codec

import (
	"bytes"
	"testing"
)

func TestMatchGlob(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"", "", true}, {"*", "", false}, {"a**", "a", true}, {"a?c", "abc", true}, {"a?c", "ac", false},
		{"*ab", "aab", true}, {"*a*b", "ba", false}, {"[a-c]", "b", true}, {"[c-a]", "b", true},
		{"[^a-c]", "b", false}, {"[^]", "b", true}, {"[]", "]", false}, {`[\]]`, "]", true}, {"[ab", "b", true},
		{`\*`, "*", true}, {`\*`, "a", false}, {`a\`, `a\`, true}, {"A", "a", false},
	} {
		if got := MatchGlob([]byte(c.pattern), []byte(c.text)); got != c.want {
			t.Errorf("%q on %q: got %v", c.pattern, c.text, got)
		}
	}
	// Trying every split among these stars would never end.
	if MatchGlob(append(bytes.Repeat([]byte("a*"), 100), 'b'), bytes.Repeat([]byte("a"), 10_000)) {
		t.Error("a text without b matched")
	}
}

// matchEverySplit is the plain, exponential way.
func matchEverySplit(pattern, text []byte) bool {
	if len(pattern) > 0 && pattern[0] == '*' {
		return matchEverySplit(pattern[1:], text) || len(text) > 0 && matchEverySplit(pattern, text[1:])
	}
	if len(text) == 0 {
		return len(pattern) == 0
	}
	size, ok := matchOne(pattern, text[0])
	return ok && matchEverySplit(pattern[size:], text[1:])
}

func FuzzMatchGlob(f *testing.F) {
	f.Add([]byte(`a\?*[^b-c]*d`), []byte("a?bxdd"))
	f.Fuzz(func(t *testing.T, pattern, text []byte) {
		got := MatchGlob(pattern, text)
		if got && !bytes.HasPrefix(text, GlobPrefix(pattern)) {
			t.Errorf("%q matches %q, but lacks its prefix", text, pattern)
		}
		if len(text) > 0 && len(pattern)+len(text) <= 24 && got != matchEverySplit(pattern, text) {
			t.Errorf("%q on %q: got %v", pattern, text, got)
		}
	})
}

func TestMatchGlobGivesUpWhereRedisDoes(t *testing.T) {
	for stars, want := range map[int]bool{1000: true, 1001: false} {
		pattern, text := bytes.Repeat([]byte("**?"), stars), bytes.Repeat([]byte("a"), stars+1)
		if got := MatchGlob(append(pattern, '*'), text); got != want {
			t.Errorf("%d stars: got %t", stars, got)
		}
	}
}
