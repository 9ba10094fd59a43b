package conf

import "testing"

func TestSaveRulesAddUpWithinASource(t *testing.T) {
	for _, c := range []struct{ file, flags, want string }{
		{"save 900 1\nsave 60 10000", "", "900 1 60 10000"},
		{"save 1 1\ninclude more.conf\nsave 3 3 4 4", "", "1 1 2 2 3 3 4 4"},
		{"save 1 1\nsave \"\"\nsave 3 3", "", "3 3"},
		{"include more.conf\nsave \"\"", "", ""},
		{"save 1 1", "--save 5 5 --save 6 6", "5 5 6 6"},
		{"save 1 1", "--save", ""},
	} {
		config := mustLoad(t, files{"a.conf": c.file, "more.conf": "save 2 2"}, "a.conf "+c.flags)
		expectValues(t, config, map[string]string{"save": c.want})
	}
	expectValues(t, mustLoad(t, files{"a.conf": "save 1 1"}, "a.conf", "CAIRN_SAVE=2 2"), map[string]string{"save": "2 2"})
	if _, _, err := load(t, files{"a.conf": "save 1 1\nsave 2\nsave 3"}, "a.conf"); err == nil {
		t.Error("halves of a rule were accepted")
	}
}

func TestOutputLimitsAddUpOverLinesAndIncludes(t *testing.T) {
	config := mustLoad(t, files{
		"a.conf":    "client-output-buffer-limit normal 1 1 1\ninclude more.conf",
		"more.conf": "client-output-buffer-limit pubsub 3 3 3",
	}, "a.conf --client-output-buffer-limit replica 2 2 2")
	expectValues(t, config, map[string]string{"client-output-buffer-limit": "normal 1 1 1 slave 2 2 2 pubsub 3 3 3"})
}

func TestRewriteGivesTheSaveRulesOnce(t *testing.T) {
	const two, included = "save 900 1\nsave 60 10000\n", "save 1 1\ninclude saves.conf\n"
	for _, c := range []struct {
		before string
		change Pair
		after  string
	}{
		{two, Pair{"timeout", "0"}, two},
		{two, Pair{"save", "5 5 6 6"}, "save 5 5 6 6\n"},
		{two, Pair{"save", ""}, "save \"\"\n"},
		{included, Pair{"timeout", "0"}, included},
		{included, Pair{"save", "5 5"}, "include saves.conf\n" + rewriteMarker + "\nsave \"\"\nsave 5 5\n"},
		{included, Pair{"save", ""}, "include saves.conf\n" + rewriteMarker + "\nsave \"\"\n"},
	} {
		if got, err := rewriteWith(t, "cairn.conf", c.before, c.change); err != nil || got != c.after {
			t.Errorf("%q with %v: got %q, %v; want %q", c.before, c.change, got, err, c.after)
		}
	}
}
