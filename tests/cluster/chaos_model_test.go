package cluster

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// A write whose reply was lost may take effect at any later time, or never. Left to
// itself the checker tries every order of such writes, so these models leave it no choice.

// unanswered is the return time of such a write.
const unanswered = math.MaxInt64

// judgeKey checks the history of one key, which ends with a read that gave last.
func judgeKey(key string, operations []porcupine.Operation, last string) porcupine.CheckResult {
	if strings.HasSuffix(key, "log") {
		return porcupine.CheckOperationsTimeout(logModel(last), settleAppends(operations, last), time.Minute)
	}
	return porcupine.CheckOperationsTimeout(registerModel, settleOverwrites(operations), time.Minute)
}

// logModel is a string that is only appended to, so its last value gives the order of the writes. The state is its length.
func logModel(last string) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, input, output any) (bool, any) {
			length, command := state.(int), input.([]string)
			if command[0] == "GET" {
				return output == last[:length], length
			}
			next := length + len(command[2])
			return strings.HasPrefix(last[length:], command[2]) && (output == nil || output == fmt.Sprint(next)), next
		},
	}
}

// settleAppends leaves out the unanswered ones that left no trace. That can hide no fault.
func settleAppends(operations []porcupine.Operation, last string) []porcupine.Operation {
	return slices.DeleteFunc(slices.Clone(operations), func(o porcupine.Operation) bool {
		return o.Return == unanswered && !strings.Contains(last, o.Input.([]string)[2])
	})
}

// register is a string that is set and deleted. An unanswered write matters only to a
// read that sees it, so it is kept loose until a read has no other explanation.
type register struct {
	value string
	loose string // What each such write would leave, between brackets.
}

var registerModel = porcupine.Model{
	Init: func() any { return register{} },
	Step: func(state, input, output any) (bool, any) {
		r, command := state.(register), input.([]string)
		written := strings.Join(command[2:], "")
		switch {
		case output == nil:
			return true, register{r.value, r.loose + "[" + written + "]"}
		case command[0] != "GET":
			return true, register{written, r.loose}
		case output == r.value:
			return true, r
		}
		before, after, found := strings.Cut(r.loose, "["+output.(string)+"]")
		return found, register{output.(string), before + after}
	},
}

// settleOverwrites makes each unanswered write loose as soon as it is sent.
func settleOverwrites(operations []porcupine.Operation) []porcupine.Operation {
	settled := slices.Clone(operations)
	for i, o := range settled {
		if o.Return == unanswered {
			settled[i].Return = o.Call
		}
	}
	return settled
}

// steps builds a history in which each answered command ends before the next begins.
type steps []porcupine.Operation

func (s *steps) answered(output string, command ...string) {
	at := int64(2 * len(*s))
	*s = append(*s, porcupine.Operation{Input: command, Output: output, Call: at, Return: at + 1})
}

func (s *steps) unanswered(command ...string) {
	*s = append(*s, porcupine.Operation{Input: command, Call: int64(2 * len(*s)), Return: unanswered})
}

func TestHistoriesWithManyLostRepliesAreDecided(t *testing.T) {
	const lost = 40
	expect := func(what string, want porcupine.CheckResult, key string, history steps, last string) {
		t.Helper()
		history = slices.Clone(history)
		history.answered(last, "GET", key)
		if got := judgeKey(key, history, last); got != want {
			t.Errorf("%s: the history is %s, want %s", what, got, want)
		}
	}

	var log steps
	reversed := ""
	for i := range lost {
		log.unanswered("APPEND", "log", fmt.Sprintf("<%d>", i))
		reversed = fmt.Sprintf("<%d>", i) + reversed
	}
	log.answered("", "GET", "log")
	expect("appends that took effect late and in reverse", porcupine.Ok, "log", log, reversed)
	expect("appends of which most were lost", porcupine.Ok, "log", log, "<7><3>")
	expect("an append that took effect twice", porcupine.Illegal, "log", log, reversed+"<0>")
	log.answered("<39><38>", "GET", "log")
	expect("an append that was read and then lost", porcupine.Illegal, "log", log, "<39>")
	log.answered("<39>", "GET", "log")
	expect("a stale read of a log", porcupine.Illegal, "log", log, reversed)

	var key steps
	for i := range lost {
		key.unanswered("DEL", "key")
		key.unanswered("SET", "key", fmt.Sprint(i))
	}
	for i := lost - 1; i >= 0; i-- {
		key.answered(fmt.Sprint(i), "GET", "key")
		key.answered("", "GET", "key")
	}
	expect("sets and deletions that took effect late", porcupine.Ok, "key", key, "")
	expect("a deleted value that came back", porcupine.Illegal, "key", key, "5")
	key.answered("OK", "SET", "key", "kept")
	expect("one loss more than there were deletions", porcupine.Illegal, "key", key, "")
}
