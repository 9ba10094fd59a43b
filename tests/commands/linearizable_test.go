package commands

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// counters is the model: the values of a few keys, with 0 for a missing one.
type counters [4]int

// counterOperation is some commands, and what the last of them must answer.
type counterOperation struct {
	commands [][]string
	apply    func(*counters) (reply string)
}

// transferScript names its keys in ARGV, so they are locked only as it meets them.
const transferScript = `local a = redis.call('DECRBY', ARGV[1], ARGV[3]) return {a, redis.call('INCRBY', ARGV[2], ARGV[3])}`

func randomCounterOperation(rng *rand.Rand) counterOperation {
	a, n := rng.IntN(len(counters{})), 1+rng.IntN(1000)
	b := (a + 1 + rng.IntN(len(counters{})-1)) % len(counters{})
	keyA, keyB, amount := strconv.Itoa(a), strconv.Itoa(b), strconv.Itoa(n)
	transfer := func(c *counters) string {
		c[a], c[b] = c[a]-n, c[b]+n
		return fmt.Sprint([]int{c[a], c[b]})
	}
	operations := []counterOperation{
		{[][]string{{"GET", keyA}}, func(c *counters) string { return fmt.Sprint([]int{c[a]}) }},
		{[][]string{{"INCRBY", keyA, amount}}, func(c *counters) string { c[a] += n; return fmt.Sprint([]int{c[a]}) }},
		{[][]string{{"MGET", "0", "1", "2", "3"}}, func(c *counters) string { return fmt.Sprint(c[:]) }},
		{[][]string{{"MSET", keyA, amount, keyB, amount}}, func(c *counters) string { c[a], c[b] = n, n; return "[0]" }},
		{[][]string{{"MULTI"}, {"DECRBY", keyA, amount}, {"INCRBY", keyB, amount}, {"EXEC"}}, transfer},
		{[][]string{{"EVAL", transferScript, "0", keyA, keyB, amount}}, transfer},
		{[][]string{{"EVAL", transferScript, "1", keyB, keyA, keyB, amount}}, transfer},
		{[][]string{{"MULTI"}, {"GET", keyA}, {"FLUSHDB"}, {"INCRBY", keyB, amount}, {"EXEC"}}, func(c *counters) string {
			old := c[a]
			*c = counters{}
			c[b] = n
			return fmt.Sprint([]int{old, 0, n})
		}},
	}
	return operations[rng.IntN(len(operations))]
}

// numbersIn reads nulls and OK as 0.
func numbersIn(reply harness.Reply) string {
	items := reply.Items
	if !reply.IsAggregate() {
		items = []harness.Reply{reply}
	}
	numbers := make([]int64, len(items))
	for i, item := range items {
		if item.IsError() {
			return item.Text
		}
		if !item.Null {
			numbers[i] = item.Int()
		}
	}
	return fmt.Sprint(numbers)
}

func TestHistoriesAreLinearizable(t *testing.T) {
	const clients, operationsEach = 6, 600
	model := porcupine.Model{
		Init: func() any { return counters{} },
		Step: func(state, input, output any) (bool, any) {
			next := state.(counters)
			return input.(counterOperation).apply(&next) == output, next
		},
	}
	for _, relaxed := range []bool{false, true} { // Without the wait for the disk, commands meet more often.
		e := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory, o.Config.RelaxedSync = harness.TinyMemory, relaxed })
		history, start := make([]porcupine.Operation, clients*operationsEach), time.Now()
		var running sync.WaitGroup
		for id := range clients {
			client, rng := e.Connect(), rand.New(rand.NewPCG(*workload.Seed, uint64(id)))
			running.Go(func() {
				for i := range operationsEach {
					operation, called := randomCounterOperation(rng), time.Since(start)
					replies := harness.DoAll(client, operation.commands)
					history[id*operationsEach+i] = porcupine.Operation{
						ClientId: id, Input: operation, Output: numbersIn(replies[len(replies)-1]),
						Call: int64(called), Return: int64(time.Since(start)),
					}
				}
			})
		}
		running.Wait()
		if result := porcupine.CheckOperationsTimeout(model, history, time.Minute); result != porcupine.Ok {
			t.Errorf("with seed %d, the history is %s", *workload.Seed, result)
		}
	}
}
