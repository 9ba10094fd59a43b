package cluster

import (
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"cairn/tests/harness"
)

func TestAVoterWhoseFileCannotGrowStillMakesAFailover(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 1)
	primary, full := c.Nodes[0], c.Add()
	full.Must(primary.Meet()...)
	c.Settle()
	values := fillCluster(t, c, "kept")
	size := uint64(harness.OrFail(os.Stat(nodeFile(full)))(t).Size())
	harness.OrFail(0, unix.Prlimit(full.Process().PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: size}, nil))(t)
	for slot := range 100 {
		primary.Must("CLUSTER", "SETSLOT", strconv.Itoa(slot), "STABLE")
	}
	primary.Kill()
	expectKept(t, c, values)
}
