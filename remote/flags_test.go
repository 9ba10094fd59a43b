package remote

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func parseFlags(t *testing.T, args ...string) (common, a, b Flags) {
	t.Helper()
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	common = AddFlags(set)
	a, b = common.Side("a"), common.Side("b")
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return common, a, b
}

func expectServer(t *testing.T, flags Flags, address, want string) {
	t.Helper()
	s, err := flags.Server(address)
	if got := fmt.Sprintf("%v %s:%s %t", s, s.User, s.Password, s.TLS != nil); got != want || err != nil {
		t.Errorf("%s gives %q (%v), want %q", address, got, err, want)
	}
}

func TestEveryFormOfAddress(t *testing.T) {
	t.Setenv(passwordVariable, "")
	flags, _, _ := parseFlags(t)
	for address, want := range map[string]string{
		"host":                         "host:6379 : false",
		"host:7000":                    "host:7000 : false",
		":7000":                        "localhost:7000 : false",
		"::1":                          "[::1]:6379 : false",
		"[::1]:7000":                   "[::1]:7000 : false",
		"/run/cairn@1.sock":            "/run/cairn@1.sock : false",
		"redis://host/0":               "host:6379 : false",
		"REDISS://ada:p%40w@host:7000": "host:7000 ada:p@w true",
		"valkey://:a/b?c#d@e@[::1]":    "[::1]:6379 :a/b?c#d@e false",
		"valkeys://password@host/":     "host:6379 :password true",
	} {
		expectServer(t, flags, address, want)
	}
}

func TestABadAddressIsExplainedWithoutItsPassword(t *testing.T) {
	flags, _, _ := parseFlags(t)
	for address, want := range map[string]error{
		"":                          errAddress,
		"ada:secret@host":           errAddress,
		"redis:/ada:secret@host":    errAddress,
		"http://ada:secret@host":    errScheme,
		"redis://:%secret@host":     errEscape,
		"redis://ada:secret":        errPort,
		"redis://:secret@host/3":    errDatabase,
		"redis://h?password=secret": errDatabase,
	} {
		if _, err := flags.Server(address); !errors.Is(err, want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v, want %v", address, err, want)
		}
	}
}

func TestEachSideOverridesTheCommonFlags(t *testing.T) {
	t.Setenv(passwordVariable, "common")
	t.Setenv(variableOf("b"), "own")
	common, a, b := parseFlags(t, "--user=ada", "--insecure", "--b-user=bob", "--b-tls=false")
	expectServer(t, common, "host", "host:6379 ada:common true")
	expectServer(t, a, "host", "host:6379 ada:common true")
	expectServer(t, b, "host", "host:6379 bob:own false")
	expectServer(t, b, "rediss://eve:url@host", "host:6379 eve:url true")
}

func TestARedirectionKeepsTheLogin(t *testing.T) {
	seed := Server{Address: "seed:1", Password: "secret"}
	for address, want := range map[string]string{"10.0.0.1:2": "10.0.0.1:2", ":2": "seed:2", "::1:2": "[::1]:2", "[::1]:2": "[::1]:2"} {
		if node := seed.At(address); node.Address != want || node.Password != seed.Password {
			t.Errorf("%s gives %s, want %s", address, node, want)
		}
	}
}
