package commands

import (
	"strconv"
	"testing"

	"cairn/tests/harness"
)

// loggedBytes is how much the log grows during work.
func loggedBytes(t *testing.T, client *harness.Client, work func()) int {
	end := func() int {
		position, err := strconv.Atoi(client.Info("log_end"))
		if err != nil {
			t.Fatal(err)
		}
		return position
	}
	before := end()
	work()
	return end() - before
}

func TestSparseBitmapsWriteLittle(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	server := harness.StartEmbedded(t)
	client := server.Connect()
	written := loggedBytes(t, client, func() {
		client.Expect("0", "SETBIT", "k", "4294967295", "1")
		client.Expect("0", "SETBIT", "a", "400000000", "1")
		client.Expect("50000001", "BITOP", "OR", "b", "a", "missing")
	})
	if written > 1<<20 {
		t.Errorf("three bits took %d bytes of log", written)
	}
	server.Restart()
	client = server.Connect()
	client.Expect("536870912", "STRLEN", "k")
	client.Expect("1", "BITCOUNT", "k", "-100000", "-1")
	client.Expect("4294967295", "BITPOS", "k", "1", "-100000")
	client.Expect("400000000", "BITPOS", "b", "1")
}

func TestUnchangedBitsAreNotWritten(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	commands := func() {
		client.Must("SETBIT", "bits", "9", "1")
		client.Must("BITFIELD", "bits", "SET", "i5", "20", "-3", "OVERFLOW", "FAIL", "INCRBY", "u2", "0", "9")
		client.Must("PFADD", "hll", "a")
		client.Must("PFCOUNT", "hll")
		client.Must("BF.ADD", "bloom", "a")
	}
	commands()
	if written := loggedBytes(t, client, commands); written != 0 {
		t.Errorf("commands that change nothing took %d bytes of log", written)
	}
}
