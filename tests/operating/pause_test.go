package operating

import (
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/harness"
)

func TestNoSlowWriteLandsAfterAPauseHasReplied(t *testing.T) {
	t.Parallel()
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.EnableDebugCommand = "yes" })
	writer, operator := cairn.Connect(), cairn.Connect()
	harness.AttemptAll(writer, "MULTI", "DEBUG SLEEP 3", "SET k v")
	writer.Send("EXEC")
	time.Sleep(100 * time.Millisecond) // That it has begun shows nowhere. If it has not, it is held back.
	operator.Must("CLIENT", "PAUSE", "600000", "WRITE")
	paused := operator.Info("log_end")
	operator.Must("GET", "k") // This waits for the transaction.
	if end := operator.Info("log_end"); end != paused {
		t.Errorf("the log went on from %s to %s", paused, end)
	}
}
