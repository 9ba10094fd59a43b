package crash

import (
	"errors"
	"flag"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

var (
	cutCount  = flag.Int("cuts", harness.FewerUnderRace(80, 10), "how many times the power is cut under load")
	killCount = flag.Int("kills", 4, "how many times the real binary is killed under load")
)

// powerCuts is a server on a disk whose power can be cut.
type powerCuts struct {
	t      *testing.T
	server *harness.Embedded
	disk   *harness.Disk
	load   *crashWorkload
	// clock, in Unix milliseconds, stands still until the model has caught up.
	clock atomic.Int64
}

func newPowerCuts(t *testing.T, adjust func(*server.Options, *harness.Disk)) *powerCuts {
	p := &powerCuts{t: t}
	p.clock.Store(time.Now().UnixMilli())
	now := func() time.Time { return time.UnixMilli(p.clock.Load()) }
	p.load = newCrashWorkload(t, now)
	p.server = harness.StartEmbedded(t, harness.AllowDebug, func(o *server.Options) {
		p.disk = harness.NewDisk(t, o.Config.Dir)
		o.FS, o.Now = p.disk, now
		adjust(o, p.disk)
	})
	return p
}

// cutUnderLoad leaves the server stopped, on what survived.
func (p *powerCuts) cutUnderLoad(cut *harness.Cut) {
	p.disk.Plan(cut)
	p.load.run(p.server.Address(), func() { harness.Eventually(p.t, "the power fails", p.disk.HasFailed) }, p.disk.HasFailed)
	p.stopOnSurvivor()
}

// stopOnSurvivor swaps the disk first, so that Stop checks the survivor.
func (p *powerCuts) stopOnSurvivor() {
	p.disk = p.disk.Survivor()
	p.server.Options.FS = p.disk
	p.server.Stop()
}

// start reports whether recovery got through before the cut.
func (p *powerCuts) start(cut *harness.Cut) bool {
	p.disk.Plan(cut)
	p.server.Start()
	if p.disk.Plan(nil); !p.disk.HasFailed() {
		return true
	}
	p.stopOnSurvivor()
	return false
}

func randomCut(rng *rand.Rand, within int) *harness.Cut {
	kept := []int{0, 100, rng.IntN(100), rng.IntN(100)}[rng.IntN(4)]
	return &harness.Cut{After: rng.IntN(within), SkipLogGroups: rng.IntN(2) == 0, KeptPercent: kept, Seed: rng.Uint64()}
}

// TestPowerCuts cuts the power of a server that is short of memory, and goes on from what survived.
func TestPowerCuts(t *testing.T) {
	const loadChanges, recoveryChanges = 250, 80
	rng := rand.New(rand.NewPCG(*workload.Seed, 0))
	p := newPowerCuts(t, func(o *server.Options, _ *harness.Disk) {
		o.Config.MaxMemory, o.Config.ReplBacklogSize = harness.TinyMemory, harness.TinyMemory/4
	})
	inRecovery := 0
	for range *cutCount {
		p.cutUnderLoad(randomCut(rng, loadChanges))
		for !p.start(randomCut(rng, 3*recoveryChanges)) {
			inRecovery++
		}
		if err := p.load.verify(p.server.Address()); err != nil {
			t.Fatal(err)
		}
		p.clock.Add(rng.Int64N(24 * time.Hour.Milliseconds())) // The next cut may hit the sweeper.
		p.load.deleteExpiredParts(p.server.Address())
	}
	harness.RequireLoosened(t, p.load.membersReplayed)
	t.Logf("%d commands survived %d cuts under load and %d in recovery", p.load.commandsKept(), *cutCount, inRecovery)
}

// TestPowerCutsNoticeAReplyBeforeTheSync shows that TestPowerCuts can fail. With appendfsync
// everysec a reply waits for no sync, and all else is as usual. Memory is ample, so that no checkpoint syncs.
func TestPowerCutsNoticeAReplyBeforeTheSync(t *testing.T) {
	p := newPowerCuts(t, func(o *server.Options, _ *harness.Disk) { o.Config.MaxMemory, o.Config.RelaxedSync = 1<<30, true })
	requireLostWrite(t, func(cut *harness.Cut) error {
		p.cutUnderLoad(cut)
		p.server.Start()
		return p.load.verify(p.server.Address())
	})
}

// requireLostWrite has a few tries, since a cut can fall just after the sync that comes each second.
func requireLostWrite(t *testing.T, cutAndVerify func(*harness.Cut) error) {
	t.Helper()
	for range 10 {
		if err := cutAndVerify(&harness.Cut{After: 60}); errors.Is(err, errLostWrite) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
	}
	t.Fatal("no write was lost")
}

// TestPowerCutInFirstStart cuts at each step of creating a store, several times,
// since it matters which of the unsynced files survive.
func TestPowerCutInFirstStart(t *testing.T) {
	const cutsPerStep = 4
	rng := rand.New(rand.NewPCG(*workload.Seed, 0))
	e := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory })
	e.Stop()
	for cut := 0; ; cut++ {
		disk := harness.NewDisk(t, e.Options.Config.Dir)
		disk.Plan(&harness.Cut{After: cut / cutsPerStep, KeptPercent: 50, Seed: rng.Uint64()})
		e.Options.FS = disk
		e.Start()
		disk.Plan(nil)
		if e.Stop(); !disk.HasFailed() {
			return
		}
		e.Options.FS = disk.Survivor()
		e.Start()
		e.Stop()
	}
}

// TestKills ends the real binary with kill -9, which must lose nothing even when syncs are put off.
func TestKills(t *testing.T) {
	rng, dir := rand.New(rand.NewPCG(*workload.Seed, 0)), harness.TempDir(t)
	load := newCrashWorkload(t, nil)
	for kill := 0; ; kill++ {
		policy := []string{"always", "everysec"}[kill%2]
		p := harness.StartBinary(t, dir, harness.WithDebug("--maxmemory", "32mb", "--repl-backlog-size", "8mb", "--appendfsync", policy)...)
		if err := load.verify(p.Address); err != nil {
			t.Fatal(err)
		}
		if kill == *killCount {
			break
		}
		load.run(p.Address, func() {
			time.Sleep(time.Duration(20+rng.IntN(600)) * time.Millisecond)
			p.Kill()
		}, func() bool { return false })
		harness.CheckDir(t, dir)
	}
	t.Logf("%d commands survived %d kills", load.commandsKept(), *killCount)
}
