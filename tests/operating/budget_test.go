package operating

import (
	"strings"
	"testing"

	"cairn/tests/harness"
)

const overBudget = "-OOM command not allowed when used memory > 'maxmemory'."

func TestAMaxmemoryThatCannotBeMetRefusesGrowth(t *testing.T) {
	t.Parallel()
	c := harness.StartEmbedded(t).Connect()
	harness.AttemptAll(c, "SET a 1", "SET b 2", "CONFIG SET maxmemory 1")
	c.Expect(`["maxmemory", "1"]`, "CONFIG", "GET", "maxmemory")
	c.Expect(overBudget, "SET", "c", "3")
	c.Expect(`"1"`, "GET", "a")
	c.Expect("1", "DEL", "b")
	c.Must("CONFIG", "SET", "maxmemory", "32mb")
	c.Expect("+OK", "SET", "c", "3")
}

func TestSubscriptionsTogetherStayWithinMaxmemory(t *testing.T) {
	t.Parallel()
	cairn := harness.StartEmbedded(t)
	first, second, name := cairn.Connect(), cairn.Connect(), strings.Repeat("n", 300)
	first.Must("CONFIG", "SET", "maxmemory", "1000")
	first.Must("SUBSCRIBE", name)
	second.Expect(overBudget, "PSUBSCRIBE", name)
	first.Must("UNSUBSCRIBE")
	second.Must("PSUBSCRIBE", name)
}
