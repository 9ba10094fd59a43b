package commands

import (
	"strconv"
	"testing"

	"cairn/tests/harness"
)

func TestADenseHyperLogLogLogsOnlyWhatChanges(t *testing.T) {
	t.Parallel()
	c, args := harness.StartEmbedded(t).Connect(), []string{"PFADD", "seen"}
	for i := range 5000 {
		args = append(args, strconv.Itoa(i))
	}
	c.Must(args...)
	c.Expect("12304", "STRLEN", "seen")
	logEnd := func() int {
		end, err := strconv.Atoi(c.Info("log_end"))
		if err != nil {
			t.Fatal(err)
		}
		return end
	}
	before := logEnd()
	c.Expect("1", "PFADD", "seen", "a", "b", "c", "d")
	if logged := logEnd() - before; logged > 200 {
		t.Errorf("the command logged %d bytes", logged)
	}
}
