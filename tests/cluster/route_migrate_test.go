package cluster

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// interceptCommit runs a MIGRATE through a relay that keeps back its CAIRN.COMMIT.
// It returns that command, and a function that cuts the source off.
func interceptCommit(t *testing.T, mover *harness.Client, target *routedNode, rest string) (commit []string, cut func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	mover.Send(workload.MigrateTo(listener.Addr().String(), rest)...)
	source, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	onward := harness.Connect(t, target.process.Address)
	go func() { _, _ = io.Copy(source, onward.Conn) }()
	for requests := harness.Wrap(source); ; {
		request, err := requests.Receive()
		if err != nil {
			t.Fatal(err)
		}
		if commit = request.Texts(); commit[0] == "CAIRN.COMMIT" {
			return commit, func() { _ = source.Close() }
		}
		onward.Send(commit...)
	}
}

func interruptMigrate(t *testing.T, source, target *routedNode) (commit []string) {
	t.Helper()
	commit, cut := interceptCommit(t, source.Client, target, "a 0 60000")
	cut()
	harness.ExpectNext(t, source.Client, "-IOERR error or timeout reading to target instance")
	return commit
}

func (n *routedNode) expectAsking(want string, args ...string) {
	n.Must("ASKING")
	n.Expect(want, args...)
}

func TestAnInterruptedMigrateLeavesNothingThatComesBack(t *testing.T) {
	t.Parallel()
	source, target := routedPair(t, harness.Cairn(t))
	again, ask := workload.MigrateTo(target.process.Address, "a 0 60000"), "-ASK "+slotOfA+" "+target.process.Address
	for name, scenario := range map[string]func(){
		"a changed key replaces its copy": func() {
			target.Must(interruptMigrate(t, source, target)...)
			source.Expect("6", "APPEND", "a", "new")
			source.Expect("+OK", again...)
			target.expectAsking(`"oldnew"`, "GET", "a")
		},
		"a deleted key deletes its copy": func() {
			target.Must(interruptMigrate(t, source, target)...)
			source.Expect("1", "DEL", "a")
			source.Expect("nil", "GET", "a")
			source.Expect("1", "CLUSTER", "COUNTKEYSINSLOT", slotOfA)
			source.Expect(`["a"]`, "CLUSTER", "GETKEYSINSLOT", slotOfA, "10")
			if reply := source.Do("CLUSTER", "SETSLOT", slotOfA, "NODE", target.id); !reply.IsError() {
				t.Fatal("the slot changed its owner with a copy unaccounted for")
			}
			if reply := target.Do(workload.MigrateTo(source.process.Address, "a 0 60000")...); !strings.Contains(reply.Text, "BUSYKEY") {
				t.Fatalf("moving the copy back gave %s", reply)
			}
			source.Expect("+OK", again...)
			target.expectAsking("nil", "GET", "a")
		},
		"a late commit overwrites nothing": func() {
			late := interruptMigrate(t, source, target)
			source.Expect("+OK", again...)
			target.expectAsking(`"old"`, "GETSET", "a", "new")
			target.Expect("-ERR The key is not staged under this token", append(late[:4], "REPLACE")...)
			target.expectAsking(`"new"`, "GET", "a")
		},
		"a flush on the way reaches the copy": func() {
			commit, cut := interceptCommit(t, source.Client, target, "a 0 60000")
			harness.Connect(t, source.process.Address).Must("FLUSHALL")
			target.Must(commit...)
			cut()
			source.Receive()
			source.Expect("nil", "GET", "a")
			source.Expect("+OK", again...)
			target.expectAsking("nil", "GET", "a")
		},
	} {
		t.Log(name)
		source.Must("SET", "a", "old")
		source.beginMoving(slotOfA, target)
		scenario()
		source.Expect(ask, "GET", "a")
		source.Expect("0", "CLUSTER", "COUNTKEYSINSLOT", slotOfA)
		target.Must("FLUSHALL")
		source.Must("CLUSTER", "SETSLOT", slotOfA, "STABLE")
		target.Must("CLUSTER", "SETSLOT", slotOfA, "STABLE")
	}
}

func TestASuccessorFinishesAnInterruptedMigrate(t *testing.T) {
	t.Parallel()
	source, target := routedPair(t, harness.Cairn(t))
	successor := startRoutedNode(t, harness.Cairn(t))
	successor.follow(t, source)
	source.Must("MSET", "a", "old", "{a}kept", "1")
	source.Must("PEXPIRE", "{a}kept", "1000000")
	source.beginMoving(slotOfA, target)
	target.Must(interruptMigrate(t, source, target)...)

	harness.Eventually(t, "the replica has taken over", func() bool {
		return successor.Info("role") == "master" || !successor.Do("CLUSTER", "FAILOVER").IsError() && successor.Info("role") == "master"
	})
	harness.Eventually(t, "it serves", func() bool { return !successor.Do("DEL", "a").IsError() })
	successor.Expect("nil", "GET", "a")
	successor.Expect("+OK", workload.MigrateTo(target.process.Address, `"" 0 60000 KEYS a {a}kept`)...)
	successor.finishMoving(slotOfA, target)
	target.Expect(`[nil, "1"]`, "MGET", "a", "{a}kept")
	if left := target.Must("PTTL", "{a}kept").Int(); left < 1 || left > 1000000 {
		t.Errorf("the key has %d ms to live", left)
	}
	target.Expect("1", "DBSIZE")
}

// The mark is how redis-cli --cluster check and fix find the keys that have moved.
func TestAnImporterKeepsItsMarkWhenTheSlotGoesElsewhere(t *testing.T) {
	t.Parallel()
	for _, program := range []string{harness.Cairn(t), harness.Tool(t, "redis-server")} {
		source, importer := routedPair(t, program)
		third := startRoutedNode(t, program)
		third.join(t, source)
		harness.Eventually(t, "all know each other", func() bool { return third.knows(importer) && importer.knows(third) })
		source.Must("SET", "a", "moved")
		source.beginMoving(slotOfA, importer)
		source.Must(workload.MigrateTo(importer.process.Address, "a 0 60000")...)
		source.finishMoving(slotOfA, third)
		if nodes := importer.Must("CLUSTER", "NODES").Text; !strings.Contains(nodes, "["+slotOfA+"-<-"+source.id+"]") {
			t.Fatalf("%s has forgotten the move:\n%s", program, nodes)
		}
		importer.Must(workload.MigrateTo(third.process.Address, "a 0 60000")...)
		third.Expect(`"moved"`, "GET", "a")
	}
}

func TestTwoNodesDoNotSendAClientBackAndForth(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Cairn(t), 3, 0)
	source, target := c.Nodes[2], c.Nodes[1]
	if target.State("cluster_leader") == target.ID {
		target = c.Nodes[0]
	}
	target.Must("CLUSTER", "SETSLOT", slotOfA, "IMPORTING", source.ID)
	source.Must("CLUSTER", "SETSLOT", slotOfA, "MIGRATING", target.ID)

	// The source parts with the slot, and the target does not hear of it yet.
	c.Cut(func(f harness.Flow) bool {
		_, to := f.Ends()
		return to == target
	})
	target.Send("CLUSTER", "SETSLOT", slotOfA, "NODE", target.ID)
	harness.Eventually(t, "the source redirects for good", func() bool { return strings.HasPrefix(source.Do("GET", "a").Text, "MOVED") })
	client := harness.Connect(t, target.Process().Address)
	client.Send("SET", "a", "1")
	time.Sleep(100 * time.Millisecond) // For a wrong answer to be given.
	c.Cut(nil)
	harness.ExpectNext(t, client, "+OK")
	harness.ExpectNext(t, target.Client, "+OK")
}

func TestAFailoverRedirectsBlockedClients(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Cairn(t), 1, 1)
	primary, replica := c.Nodes[0], c.Nodes[1]
	blocked, subscriber := harness.Connect(t, primary.Process().Address), harness.Connect(t, primary.Process().Address)
	subscriber.Must("SSUBSCRIBE", "a")
	blocked.Send("BLPOP", "a", "0")
	harness.Eventually(t, "the client blocks", func() bool { return primary.Info("blocked_clients") == "1" })
	replica.Must("CLUSTER", "FAILOVER")
	harness.ExpectNext(t, blocked, "-MOVED "+slotOfA+" 127.0.0.1:"+replica.Port())
	c.Settle()
	replica.Must("SPUBLISH", "a", "still here")
	harness.ExpectNext(t, subscriber, `["smessage", "a", "still here"]`)
}
