// Package compare finds the differences between two running servers or clusters. It uses only ordinary reads.
//
// For each database, scanners list the keys of both sides, and a few workers take them up. A look is one comparison of
// one key. It is written as plain sequential code, and runs in a lane: a coroutine that pauses whenever it needs a reply.
// A worker has many lanes, and sends the requests of all of them in one pipeline.
//
// The servers may be in use, so one look proves no difference. A key that looks different becomes a suspect, and is
// looked at again until it is equal, has differed in the same way for long enough, or has used up its time.
package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"cairn/compare/wire"
	"cairn/remote"
)

// workers is how many pipelines each side has at once, so that both servers and this process can all be busy.
const workers = 4

// Job is a comparison to make.
type Job struct {
	A, B remote.Server
	// Settle is the least time for which a difference must stay as it is before it counts.
	Settle time.Duration
	// Patience is how long a key may keep changing before it is given up as unsettled.
	Patience time.Duration
	// DeadlineSlack is by how much two deadlines may differ.
	DeadlineSlack time.Duration
	// IgnoreUnreplicated overlooks what Redis does not always send its replicas about a stream's groups:
	// consumers without pending entries, and the counts of deliveries and of entries read.
	IgnoreUnreplicated bool
}

// comparison is a job under way.
type comparison struct {
	Job
	sides  [2]*side
	lag    *lag
	report *report
}

// Run compares everything. An error means that it could not finish, and the summary is then of what it had found.
func (j Job) Run(ctx context.Context, observer Observer) (Summary, error) {
	c := &comparison{Job: j, report: newReport(observer)}
	err := c.run(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return c.report.summary, err
}

func (c *comparison) run(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // That also closes the sides' clients.
	for i, server := range []remote.Server{c.A, c.B} {
		if c.sides[i], err = openSide(ctx, sideID(i), server); err != nil {
			return fmt.Errorf("%s: %w", sideID(i), err)
		}
	}
	a, b := c.sides[sideA], c.sides[sideB]
	if a.isSameAs(b) {
		return errors.New("both are the same server, or nodes of the same cluster")
	}
	c.lag = watchLag(ctx, c.sides)
	c.report.observer.Begin(a.keyCount() + b.keyCount())

	// Database 0 is never left out, since the functions are compared along with it.
	databases := map[int]int64{0: 0}
	maps.Copy(databases, a.keysByDatabase)
	maps.Copy(databases, b.keysByDatabase)
	for _, number := range slices.Sorted(maps.Keys(databases)) {
		if err := c.compareDatabase(ctx, number); err != nil {
			return err
		}
	}
	return nil
}

// database is the comparison of one database.
type database struct {
	*comparison
	number int
	// exists is false for a side that has no database of this number, as a cluster may not.
	exists [2]bool
	tasks  chan []task
}

// task is something to look at.
type task struct {
	name string
	kind taskKind
}

type taskKind byte

const (
	keyOfA taskKind = iota
	// keyOfB needs comparing only if A lacks it. Otherwise A's scan lists it too.
	keyOfB
	library
)

func (c *comparison) compareDatabase(ctx context.Context, number int) (err error) {
	d := &database{comparison: c, number: number, tasks: make(chan []task, 1)}
	for i, side := range c.sides {
		if d.exists[i], err = side.hasDatabase(ctx, number); err != nil {
			return fmt.Errorf("%s: %w", side.id, err)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error { return d.newWorker().run(ctx) })
	}
	group.Go(func() error {
		defer close(d.tasks)
		return d.listTasks(ctx)
	})
	return group.Wait()
}

func (d *database) listTasks(ctx context.Context) error {
	if d.number == 0 {
		if err := d.submit(ctx, d.listLibraries(ctx)); err != nil {
			return err
		}
	}
	probe := wire.NewConn(d.A, d.number)
	defer probe.Close()
	for i, kind := range []taskKind{sideA: keyOfA, sideB: keyOfB} {
		if !d.exists[i] {
			continue
		}
		side := d.sides[i]
		keys, err := scanKeys(ctx, side, d.number, func(names []string) error {
			if kind == keyOfB && d.areAllInA(ctx, probe, names) {
				d.report.advance(int64(len(names)))
				return nil
			}
			tasks := make([]task, len(names))
			for i, name := range names {
				tasks[i] = task{name, kind}
			}
			return d.submit(ctx, tasks)
		})
		if err != nil {
			return fmt.Errorf("%s: list the keys: %w", side.id, err)
		}
		d.report.summary.Keys[i] += keys
	}
	return nil
}

// areAllInA spares the workers a whole page of B's keys with one command, which a cluster would refuse.
// If that fails, the workers meet the same trouble and deal with it.
func (d *database) areAllInA(ctx context.Context, a *wire.Conn, names []string) bool {
	if len(names) == 0 || !d.exists[sideA] || d.sides[sideA].lastTopology().IsCluster {
		return false
	}
	found, err := a.Do(ctx, wire.Shape{}, append([]string{"EXISTS"}, names...)...)
	return err == nil && found.Kind == wire.Integer && found.Number == int64(len(names))
}

func (d *database) submit(ctx context.Context, tasks []task) error {
	select {
	case d.tasks <- tasks:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
