package backup

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/tests/harness"
)

func TestFollowingRenewsPrunesAndOutlastsFailures(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	var down atomic.Bool
	var refusals atomic.Int32
	job := f.job()
	job.Keep.Age = time.Hour
	job.To = intercepted{f.dest, func(string, string) error {
		if down.Load() {
			refusals.Add(1)
			return io.ErrClosedPipe
		}
		return nil
	}}
	var r record
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- job.Follow(ctx, time.Millisecond, &r) }()
	harness.Eventually(t, "it has caught up", func() bool { return f.open().last > 1 })
	for range 3 {
		now := Time(f.clock.Add(61 * time.Minute.Milliseconds()))
		harness.Eventually(t, "there is a new base", func() bool {
			head := f.open().head
			return head != nil && head.Chain.Start.Time == now
		})
	}
	harness.Eventually(t, "old chains are pruned", func() bool { return len(f.open().Chains) == 2 })

	down.Store(true)
	at := f.set("during the outage")
	harness.Eventually(t, "it tries again", func() bool { return refusals.Load() > 2 })
	f.set("later")
	f.clock.Add(idleInterval.Milliseconds()) // So that a step is due even if one has just taken that write.
	down.Store(false)
	harness.Eventually(t, "the present is covered", func() bool { return f.open().head.Chain.End.Time == Time(f.clock.Load()) })
	f.server.Stop()
	stop()
	if must(t, <-ended); !strings.Contains(r.warnings, "stopping without a last step") || strings.Contains(r.warnings, "cannot be restored") {
		t.Errorf("warned %q", r.warnings)
	}
	must(t, f.verify())
	f.expectAt(at, "during the outage")
	f.expectAt(Latest, "later")
}
