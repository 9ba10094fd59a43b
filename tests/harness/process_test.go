package harness

import (
	"net"
	"testing"
)

func TestAFreePortCanBeUsedAndIsNotGivenTwice(t *testing.T) {
	given := map[string]bool{}
	for range 400 { // Among this many ports picked at random, two would almost surely be the same.
		port := UnusedPort(t)
		if given[port] {
			t.Fatalf("port %s was given twice", port)
		}
		given[port] = true
		if err := OrFail(net.Listen("tcp", "127.0.0.1:"+port))(t).Close(); err != nil {
			t.Fatal(err)
		}
	}
}
