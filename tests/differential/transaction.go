package differential

import (
	"slices"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// HangsInTransaction: Redis leaves a failed login out of EXEC's reply, which then never ends.
func HangsInTransaction(args []string) bool { return workload.HasOption(args, "AUTH") }

// step is a command in a transaction, with the comparer of its reply, if that is not fixed.
type step struct {
	args    []string
	compare comparer
}

// ownStep is a command with its usual comparer.
func ownStep(args ...string) step {
	compare, _ := ComparisonOf(args)
	return step{args, compare}
}

// alone is the queuer for a command whose comparer reads only the replies.
func alone(args []string) []step { return []step{ownStep(args...)} }

// exactUnless is the queuer for a command that needs its comparer only with some arguments.
func exactUnless(needsComparer func(args []string) bool) func(args []string) []step {
	return func(args []string) []step {
		if needsComparer(args) {
			return nil
		}
		return []step{{args: args}}
	}
}

// stepsFor returns nil for a command that can only be the last of a transaction.
func stepsFor(args []string) []step {
	if compare, queue := ComparisonOf(args); compare == nil {
		return alone(args)
	} else if queue != nil {
		return queue(args)
	}
	return nil
}

// compareTransaction goes on from MULTI to its end. Any command can be the last,
// since its comparer then finds the data as that command left it.
func compareTransaction(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	send := func(args ...string) (got, want harness.Reply) {
		p.Recent = append(p.Recent, args)
		return p.Both(args...)
	}
	var queued []step
	for more := p.Random.IntN(10) > 0; more; {
		args := p.Generator.Next()
		if name := workload.CommandName(args); HangsInTransaction(args) || name == "exec" || name == "discard" {
			continue
		}
		steps := stepsFor(args)
		if more = steps != nil && p.Random.IntN(8) > 0; !more {
			steps = alone(args)
		}
		for _, s := range steps {
			got, want := send(s.args...)
			if p.requireEqual(s.args, got, want); !want.IsError() {
				queued = append(queued, s)
			}
		}
	}
	end := []string{"EXEC"}
	if p.Random.IntN(10) == 0 {
		end[0] = "DISCARD"
	}
	if got, want = send(end...); !want.IsAggregate() || got.Kind != want.Kind || len(got.Items) != len(want.Items) {
		p.requireEqual(end, got, want)
		return
	}
	for i, s := range queued {
		p.compareWith(s.compare, s.args, got.Items[i], want.Items[i])
	}
}

// isOneOf reports whether a command has one of the names.
func isOneOf(args []string, names ...string) bool {
	return slices.Contains(names, workload.CommandName(args))
}
