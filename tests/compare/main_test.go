// Package compare tests `cairn compare` on real servers and clusters of Redis, Valkey and cairn.
package compare

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/codec"
	"cairn/tests/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// store is a lone server or a cluster.
type store struct {
	t         *testing.T
	address   string
	primaries []*harness.Client
}

func lone(t *testing.T, address string) *store {
	return &store{t, address, []*harness.Client{harness.Connect(t, address)}}
}

func startCairn(t *testing.T) *store { return lone(t, harness.StartEmbedded(t).Address()) }

// startRedis starts redis-server or valkey-server.
func startRedis(t *testing.T, program string, args ...string) *store {
	process := harness.OrFail(harness.Launch(harness.Tool(t, program), harness.TempDir(t), append([]string{"--save", ""}, args...)...))(t)
	t.Cleanup(process.Kill)
	return lone(t, process.Address)
}

func startCairnCluster(t *testing.T, shards int) *store {
	s := &store{t: t}
	for _, node := range harness.StartCluster(t, harness.Cairn(t), shards, 0).Nodes {
		s.address, s.primaries = node.Process().Address, append(s.primaries, node.Client)
	}
	return s
}

// startRedisCluster shares the slots evenly among the first owners of its nodes.
func startRedisCluster(t *testing.T, nodes, owners int) *store {
	s := &store{t: t}
	for i := range nodes {
		bus := harness.UnusedPort(t)
		node := startRedis(t, "redis-server", "--cluster-enabled", "yes", "--cluster-port", bus)
		client := node.primaries[0]
		client.Must("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		if i < owners {
			client.Must("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*codec.Slots/owners), strconv.Itoa((i+1)*codec.Slots/owners-1))
		}
		for _, earlier := range s.primaries {
			earlier.Must("CLUSTER", "MEET", "127.0.0.1", portOf(client), bus)
		}
		s.address, s.primaries = node.address, append(s.primaries, client)
	}
	for _, client := range s.primaries {
		harness.Eventually(t, "the cluster is up", func() bool {
			return strings.Count(client.Must("CLUSTER", "NODES").Text, "master") == nodes &&
				strings.Contains(client.Must("CLUSTER", "INFO").Text, "cluster_state:ok")
		})
	}
	return s
}

func portOf(client *harness.Client) string { return client.Info("tcp_port") }

// do runs a command on the primary that has its key, or on all if it is about functions.
func (s *store) do(args ...string) {
	s.t.Helper()
	for _, client := range s.primaries {
		switch reply := client.Do(args...); {
		case strings.HasPrefix(reply.Text, "MOVED "):
		case reply.IsError():
			s.t.Fatalf("%.200q: %s", args, reply.Text)
		case args[0] != "FUNCTION":
			return
		}
	}
}

// run takes commands as redis-cli does, with semicolons between them.
func (s *store) run(commands string) {
	s.t.Helper()
	for command := range strings.SplitSeq(commands, ";") {
		words, ok := codec.SplitArgs([]byte(command))
		if !ok {
			s.t.Fatalf("bad quotes in %s", command)
		}
		var args []string
		for _, word := range words {
			args = append(args, string(word))
		}
		if args != nil {
			s.do(args...)
		}
	}
}

// expectFindings runs the program, and requires its exit code and exactly one finding that begins with each of want.
func expectFindings(t *testing.T, code int, want []string, args ...string) {
	t.Helper()
	command := exec.Command(harness.Cairn(t), append([]string{"compare", "--settle=0"}, args...)...)
	var errorText strings.Builder
	command.Stderr = &errorText
	output, err := command.Output()
	if _, hasExited := errors.AsType[*exec.ExitError](err); err != nil && !hasExited {
		t.Fatal(err)
	}
	findings, _, hasSummary := strings.Cut(string(output), "keys: ")
	if command.ProcessState.ExitCode() != code || !hasSummary {
		t.Errorf("%v, want exit code %d and a summary:\n%s%s", err, code, output, &errorText)
	}
	requireLines(t, slices.Collect(strings.Lines(findings)), want)
}

func requireLines(t *testing.T, got, want []string) {
	t.Helper()
	for _, start := range want {
		if i := slices.IndexFunc(got, func(line string) bool { return strings.HasPrefix(line, start) }); i >= 0 {
			got = slices.Delete(got, i, i+1)
		} else {
			t.Errorf("not found: %s", start)
		}
	}
	for _, line := range got {
		t.Errorf("not expected: %s", line)
	}
}
