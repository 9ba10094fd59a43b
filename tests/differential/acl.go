package differential

import (
	"regexp"
	"slices"
	"strings"

	"cairn/codec"
	"cairn/tests/harness"
)

var looseInteger = regexp.MustCompile(`^\s*[+-]?\d`)

// compareUser tries random commands as the new user, and then deletes it, since
// cairn is restarted now and then.
func compareUser(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	p.Compare("ACL", "GETUSER", args[2])
	got, want = p.Both("ACL", "LIST")
	for i := range got.Items {
		got.Items[i].Text = strings.ReplaceAll(got.Items[i].Text, "%RW~*", "~*") // Redis's line would not read back.
	}
	p.requireEqual(args, got, want)
	for range 20 {
		command := p.Generator.Next()
		dryRun := append([]string{"ACL", "DRYRUN", args[2]}, command...)
		// Redis may lack a module, and does not look past the first STORE or STREAMS. It
		// also finds keys after a number such as 1e3, which the command then refuses.
		if got, want := p.Both(dryRun...); !want.IsError() && !repeatsKeyword(command) && !hasLooseCount(command) {
			p.requireEqual(slices.Concat(args, dryRun), got, want)
		}
	}
	p.Compare("ACL", "DELUSER", args[2])
}

func repeatsKeyword(args []string) bool {
	line := strings.ToUpper(strings.Join(args, " "))
	return strings.Count(line, " STORE") > 1 || strings.Count(line, " STREAMS") > 1
}

// hasLooseCount looks where a number of keys can stand.
func hasLooseCount(args []string) bool {
	return slices.ContainsFunc(args[:min(3, len(args))], func(arg string) bool {
		_, exact := codec.ParseInt([]byte(arg))
		return !exact && looseInteger.MatchString(arg)
	})
}

func comparePasswords(p *Pair, args []string, got, want harness.Reply) {
	if len(got.Text) != len(want.Text) || strings.Trim(got.Text, "0123456789abcdef") != "" {
		p.fail(args, "cairn gave %s, and Redis %s", got, want)
	}
}
