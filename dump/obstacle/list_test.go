package obstacle

import (
	"strconv"
	"strings"
	"testing"
)

func keyNamed(name string, mayRepeat bool) Obstacle {
	return Obstacle{Subject: Key, DB: 2, Name: []byte(name), Cause: "cause", MayRepeat: mayRepeat}
}

func TestListGoesOnAfterARestart(t *testing.T) {
	var added strings.Builder
	list := NewList(&added)
	if err := list.Recall(strings.NewReader("key\t2\t\"a\\tb\\n\"\tanother cause\nkey\t2\t\"cu")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a\tb\n", "cut", "cut"} {
		list.Add(keyNamed(name, true))
	}
	if err := list.Flush(); err != nil || added.String() != "\nkey\t2\t\"cut\"\tcause\n" {
		t.Errorf("%v, and it added %q", err, added.String())
	}
}

func TestLongListTakesOnlyWhatCannotRepeat(t *testing.T) {
	var out strings.Builder
	list := NewList(&out)
	for i := range rememberedLines + 10 {
		list.Add(keyNamed(strconv.Itoa(i), true))
	}
	list.Add(keyNamed("saved", false))
	if err := list.Flush(); err != nil || !strings.HasSuffix(out.String(), "\"199999\"\tcause\n"+incompleteLine+"key\t2\t\"saved\"\tcause\n") {
		t.Errorf("%v, and it ends in %q", err, out.String()[out.Len()-200:])
	}
}
