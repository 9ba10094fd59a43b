package compatibility

import (
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

func TestRowsAreThoseOfRedis(t *testing.T) {
	cairn, redis := harness.ConnectBoth(t)
	fields := []string{"name", "arity", "flags", "first key", "last key", "key step", "categories", "tips", "key specs"}
	for _, name := range cairn.Must("COMMAND", "LIST").Texts() {
		got, want := cairn.Must("COMMAND", "INFO", name).Items[0], redis.Must("COMMAND", "INFO", name).Items[0]
		group := func(c *harness.Client) string {
			return harness.MapValue(c.Must("COMMAND", "DOCS", name).Items[1], "group").Text
		}
		if want.Null {
			if group(cairn) != workload.ModuleGroup && !strings.HasPrefix(name, "cairn.") {
				t.Errorf("Redis has no command %s", name)
			}
			continue
		}
		for i, spec := range want.Items[8].Items {
			if spec.Items[0].Text == "notes" {
				want.Items[8].Items[i].Items = spec.Items[2:]
			}
		}
		for i, field := range fields {
			if got.Items[i].String() != want.Items[i].String() {
				t.Errorf("%s, %s:\n got %s\nwant %s", name, field, got.Items[i], want.Items[i])
			}
		}
		if got.Items[9].Kind != want.Items[9].Kind {
			t.Errorf("%s: only one of cairn and Redis gives it subcommands", name)
		}
		if group(cairn) != group(redis) {
			t.Errorf("%s is in the group %s, want %s", name, group(cairn), group(redis))
		}
	}
}

func TestKeysAreFoundAsByRedis(t *testing.T) {
	cairn, redis := harness.ConnectBoth(t)
	g, reported := workload.NewGenerator(t, rand.New(rand.NewPCG(*workload.Seed, 0)), *workload.OnlyGrammars, workload.ModuleGroup), map[string]bool{}
	for i := range *workload.CommandCount / 10 {
		command := g.Next()
		args := append([]string{"COMMAND", []string{"GETKEYS", "GETKEYSANDFLAGS"}[i%2]}, command...)
		if got, want := cairn.Do(args...).String(), redis.Do(args...).String(); got != want && !reported[command[0]] {
			reported[command[0]] = true
			t.Errorf("%.20q:\n got %.300s\nwant %.300s", args, got, want)
		}
	}
}

func TestCommandListings(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	all := client.Must("COMMAND")
	var names []string
	for _, row := range all.Items {
		names = append(names, row.Items[0].Text)
		for _, subcommand := range row.Items[9].Items {
			names = append(names, subcommand.Items[0].Text)
		}
	}
	slices.Sort(names)
	if listed := client.Must("COMMAND", "LIST").Texts(); !slices.Equal(listed, names) {
		t.Errorf("COMMAND LIST gives %q, COMMAND %q", listed, names)
	}
	for _, name := range workload.CommandNames {
		if !slices.Contains(names, name) {
			t.Errorf("COMMAND leaves out %s", name)
		}
	}
	count, documented := client.Must("COMMAND", "COUNT").Int(), len(client.Must("COMMAND", "DOCS").Items)/2
	if int(count) != len(all.Items) || documented != len(all.Items) {
		t.Errorf("%d commands are counted, %d documented and %d described", count, documented, len(all.Items))
	}
	client.Expect(all.String(), "COMMAND", "INFO")
	read := client.Must("COMMAND", "LIST", "FILTERBY", "ACLCAT", "READ").Texts()
	if !slices.Contains(read, "get") || slices.Contains(read, "set") {
		t.Errorf("the category read holds %q", read)
	}
}

func TestHelpNamesEverySubcommand(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	for _, name := range workload.CommandNames {
		container, subcommand, nested := strings.Cut(strings.ToUpper(name), "|")
		if !nested {
			continue
		}
		lines := client.Must(container, "HELP").Texts()
		if !strings.HasPrefix(lines[0], container+" <subcommand>") ||
			!slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line+" ", subcommand+" ") }) {
			t.Errorf("the help for %s is %q", name, lines)
		}
	}
}

// TestHintsOfRedisCLI asks for the grey text that redis-cli shows after what has been typed.
func TestHintsOfRedisCLI(t *testing.T) {
	program := harness.Tool(t, "redis-cli")
	host, port, _ := net.SplitHostPort(harness.StartBinary(t, harness.TempDir(t)).Address)
	for typed, want := range map[string]string{
		"get ":                 "key",
		"scan 0 COUNT 5 ":      "[MATCH pattern] [TYPE type]",
		"hello 3 AUTH me ":     "password [SETNAME clientname]",
		"client setinfo ":      "LIB-NAME libname|LIB-VER libver",
		"shutdown NOSAVE NOW ": "[FORCE] [ABORT]",
		"command getkeys ":     "command [arg [arg ...]]",
	} {
		output, err := exec.Command(program, "-h", host, "-p", port, "--test_hint", typed).CombinedOutput()
		if got := strings.TrimSpace(string(output)); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}
