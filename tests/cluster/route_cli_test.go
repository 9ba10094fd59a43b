package cluster

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"cairn/tests/harness"
)

func TestDataChangesModeByExportAndImport(t *testing.T) {
	t.Parallel()
	standalone := harness.TempDir(t)
	first := harness.StartBinary(t, standalone)
	harness.Connect(t, first.Address).Must("MSET", "a", "1", "b", "2")
	harness.StopCleanly(t, first)
	bus := harness.UnusedPort(t)
	if p, err := harness.Launch(harness.Cairn(t), standalone, "--cluster-enabled", "yes", "--cluster-port", bus); err == nil {
		p.Kill()
		t.Fatal("standalone data was opened in cluster mode")
	} else if !strings.Contains(err.Error(), "cairn import --cluster-enabled yes") {
		t.Fatal(err)
	}

	clustered, back, file := harness.TempDir(t), harness.TempDir(t), filepath.Join(t.TempDir(), "data.rdb")
	for _, step := range [][]string{
		{"export", file, "--dir", standalone}, {"import", file, "--dir", clustered, "--cluster-enabled", "yes"}, {"check", "--dir", clustered},
		{"export", file, "--dir", clustered}, {"import", file, "--dir", back},
	} {
		harness.ExpectExit(t, 0, " 2 keys", step...)
	}
	harness.Connect(t, harness.StartBinary(t, back).Address).Expect(`["1", "2"]`, "MGET", "a", "b")
	node := harness.Connect(t, harness.StartBinary(t, clustered, "--cluster-enabled", "yes", "--cluster-port", bus).Address)
	node.Expect(`["a"]`, "CLUSTER", "GETKEYSINSLOT", slotOfA, "5")
	node.Must("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	harness.Eventually(t, "the node serves", func() bool { return node.Do("GET", "b").Text == "2" })
}

func TestClusterDemo(t *testing.T) {
	t.Parallel()
	temporary := harness.TempDir(t)
	demo := exec.CommandContext(t.Context(), harness.Cairn(t), "cluster", "demo", "--port", "0")
	demo.Env, demo.Stderr = append(os.Environ(), "TMPDIR="+temporary), t.Output()
	output, err := demo.StdoutPipe()
	if err = cmp.Or(err, demo.Start()); err != nil {
		t.Fatal(err)
	}
	var addresses []string
	for lines := bufio.NewScanner(output); lines.Scan() && !strings.Contains(lines.Text(), "ready"); {
		addresses = append(addresses, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(lines.Text(), -1)...)
	}
	if len(addresses) != 6 {
		t.Fatalf("the demo names %q, and ends with %v", addresses, demo.Wait())
	}
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addresses})
	defer func() { _ = client.Close() }()
	if err := client.Set(t.Context(), "greeting", "hello", 0).Err(); err != nil {
		t.Error(err)
	}
	// As the demo suggests, and at once.
	harness.Connect(t, addresses[4]).Send("SHUTDOWN")
	successor := harness.Connect(t, addresses[5])
	harness.Eventually(t, "the replica has taken over", func() bool { return successor.Do("GET", "greeting").Text == "hello" })

	if err := cmp.Or(demo.Process.Signal(os.Interrupt), demo.Wait()); err != nil {
		t.Error(err)
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v, %v", left, err)
	}
}
