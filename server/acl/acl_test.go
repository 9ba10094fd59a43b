package acl

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cairn/codec"
)

var dialect = Dialect{Catalog: NewCatalog([]string{"read", "empty"}, []Command{
	{Name: "get", Categories: []string{"read"}}, {Name: "select"}, {Name: "config"}, {Name: "config|get", Categories: []string{"read"}},
})}

// FuzzSavedUsersReadBack takes rules one to a line.
func FuzzSavedUsersReadBack(f *testing.F) {
	f.Add("u", "on\n>p\n%R~a*\n%W~a*\n&c\n+@read\n-config\n+select|0\n(+get\n~b)")
	f.Add("", "%R\n~\"a\\\n&'\n+get|\"\n()")
	f.Add(`"`, `("~a\"b\"" "&x)" "+get|'" ~\ ~\xff)`)
	f.Add("u", "%RW~*\n~a")
	f.Fuzz(func(t *testing.T, name, rules string) {
		r := NewRegistry(dialect, "")
		if r.Set(dialect, name, strings.Split(rules, "\n")...) != nil {
			return
		}
		user := r.Find([]byte(name)).User()
		fromFile, err := parseFile(dialect, "f", user.String())
		if err != nil || fromFile.users[name].String() != user.String() {
			t.Fatalf("%q reads back as %v, %v", user, fromFile, err)
		}
		words, ok := codec.SplitArgs([]byte(user.ConfigLine()))
		if !ok || !slices.EqualFunc(words, user.words(), func(a []byte, b string) bool { return string(a) == b }) {
			t.Fatalf("%q splits into %q", user.ConfigLine(), words)
		}
	})
}

func TestAUserNeverChanges(t *testing.T) {
	r := NewRegistry(dialect, "")
	if err := r.Set(dialect, "u", "on", ">p", "%R~k", "+select|0", "(+get)"); err != nil {
		t.Fatal(err)
	}
	account := r.Find([]byte("u"))
	old := account.User()
	line := old.String()
	if err := r.Set(dialect, "u", "<p", "%W~k", "+select|1", "clearselectors", "(+config)"); err != nil {
		t.Fatal(err)
	}
	request := &Request{Command: 1, FirstArg: []byte("1")}
	if reason, _ := old.Check(request); reason != DeniedCommand || old.String() != line {
		t.Errorf("the old version is now %q, and says %v", old, reason)
	}
	if reason, _ := account.User().Check(request); reason != Allowed {
		t.Errorf("the new version says %v", reason)
	}
	if _, err := r.Delete("u"); err != nil || !account.Deleted() {
		t.Fatalf("the account is not deleted: %v", err)
	}
	if reason, _ := account.User().Check(request); reason != DeniedCommand {
		t.Errorf("the deleted user says %v", reason)
	}
}

func TestLogMergesOnlyRecentDenials(t *testing.T) {
	var log Log
	start := time.Now()
	for _, after := range []time.Duration{0, mergeWindow, 3 * mergeWindow} {
		log.Add(Denial{Reason: DeniedKey, Object: "k"}, "", start.Add(after), 5)
	}
	if entries := log.Latest(5); len(entries) != 2 || entries[0].Count != 1 || entries[1].Count != 2 {
		t.Errorf("the entries are %v", entries)
	}
}
