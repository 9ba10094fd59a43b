package tests

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
)

var errLostWrite = errors.New("a write that a client was told of is lost")

// verify requires a recovered server to hold, for each writer, the outcome of a
// prefix of its commands that includes all that any client was told of. It
// brings the model to the same state.
func (load *crashWorkload) verify(address string) error {
	recovered := harness.Connect(load.t, address)
	defer func() { _ = recovered.Conn.Close() }()
	for _, w := range load.writers {
		if err := w.verify(recovered); err != nil {
			return fmt.Errorf("seed %d, crash %d, database %s: %w", *seed, load.runs, w.db, err)
		}
	}
	return nil
}

// survivingMark returns the number of the writer's last command that may have run.
func (w *crashWriter) survivingMark(recovered *harness.Client) (int, error) {
	recovered.Must("SELECT", marksDB)
	mark := max(0, int(recovered.Must("GET", w.db).Int())) // A missing one reads as -1.
	if mark < max(w.ackedMark, w.seen) {
		return 0, fmt.Errorf("%w: the mark is %d, but %d was acknowledged and %d was read", errLostWrite, mark, w.ackedMark, w.seen)
	}
	return mark, nil
}

func (w *crashWriter) verify(recovered *harness.Client) error {
	mark, err := w.survivingMark(recovered)
	if err != nil {
		return err
	}
	recovered.Must("SELECT", w.db)
	got := readDatabase(recovered)

	certain := max(mark-1, w.acked)
	w.advanceModel(certain)
	difference := describeDifference(got, readDatabase(w.model))
	if difference != "" && certain < mark {
		command := w.sent[0]
		w.advanceModel(mark)
		if with := describeDifference(got, readDatabase(w.model)); with != "" {
			return fmt.Errorf("command %d, %.300s, is neither absent nor whole\nwithout it, %s\nwith it, %s",
				mark, fmt.Sprintf("%.40q", command), difference, with)
		}
	} else if difference != "" {
		return fmt.Errorf("%w: after command %d, %s", errLostWrite, certain, difference)
	}
	// What has survived one crash must survive the next.
	w.sent, w.first, w.acked, w.ackedMark = nil, mark+1, mark, mark
	return nil
}

// deleteExpiredParts follows a step of the clock. Until fields and streams' tokens are deleted,
// commands can tell, and the sweeper comes at another moment on each server.
func (load *crashWorkload) deleteExpiredParts(address string) {
	recovered := harness.Connect(load.t, address)
	defer func() { _ = recovered.Conn.Close() }()
	for _, w := range load.writers {
		recovered.Must("SELECT", w.db)
		for _, client := range []*harness.Client{recovered, w.model} {
			for _, key := range client.Must("SCAN", "0", "COUNT", "100000", "TYPE", "hash").Items[1].Texts() {
				harness.Eventually(load.t, "expired fields are gone", func() bool {
					return int64(len(client.Must("HGETALL", key).Items)) == 2*client.Must("HLEN", key).Int()
				})
			}
			for _, key := range client.Must("SCAN", "0", "COUNT", "100000", "TYPE", "stream").Items[1].Texts() {
				client.Must("XCFGSET", key, "IDMP-MAXSIZE", "9999") // Another limit forgets all tokens.
				client.Must("XCFGSET", key, "IDMP-MAXSIZE", "100")
			}
		}
	}
}

// advanceModel runs the commands up to the one numbered last.
func (w *crashWriter) advanceModel(last int) {
	count := last + 1 - w.first
	doAll(w.model, slices.Concat(w.sent[:count]...))
	w.sent, w.first = w.sent[count:], last+1
}

func doAll(client *harness.Client, commands [][]string) []harness.Reply {
	for _, args := range commands {
		client.Send(args...)
	}
	replies := make([]harness.Reply, len(commands))
	for i := range replies {
		replies[i] = client.Receive()
	}
	return replies
}

// readDatabase returns, by key, a text that shows the type, the deadline and all of the value.
func readDatabase(client *harness.Client) map[string]string {
	keys := client.Must("KEYS", "*").Texts()
	var commands [][]string
	for _, key := range keys {
		commands = append(commands, []string{"TYPE", key}, []string{"PEXPIRETIME", key})
	}
	facts, values := doAll(client, commands), map[string]string{}
	for i, key := range keys {
		kind, deadline := facts[2*i].Text, facts[2*i+1].Int()
		var value strings.Builder
		fmt.Fprintf(&value, "%s, deadline %d", kind, deadline)
		replies := doAll(client, valueReads(kind, key))
		if kind == "hash" { // The order of its fields can depend on when expired ones were deleted.
			replies[0] = replies[0].Sorted(2)
		}
		for _, reply := range replies {
			for _, text := range reply.Texts() {
				value.WriteString(", " + strconv.Itoa(len(text)) + ":")
				value.WriteString(text)
			}
		}
		values[key] = value.String()
	}
	return values
}

// describeDifference returns "" for equal databases.
func describeDifference(got, want map[string]string) string {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		if g, w := got[key], want[key]; g != w {
			from := nearFirstDifference(g, w)
			return fmt.Sprintf("key %q differs, from byte %d on:\nrecovered (%d bytes) %.400q\nmodel (%d bytes) %.400q", key, from, len(g), g[from:], len(w), w[from:])
		}
	}
	return ""
}

// valueReads returns the commands that show all of a value, given what TYPE calls it.
func valueReads(kind, key string) [][]string {
	switch kind {
	case "string":
		return [][]string{{"GET", key}}
	case "list":
		return [][]string{{"LRANGE", key, "0", "-1"}}
	case "hash":
		grammarFields := strings.Fields("m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 n0 n1 n2 n3")
		return [][]string{{"HGETALL", key}, {"HLEN", key}, withFields("HPEXPIRETIME", key, grammarFields)}
	case "set":
		return [][]string{{"SMEMBERS", key}, {"SCARD", key}}
	case "zset":
		return [][]string{{"ZRANGE", key, "0", "-1", "WITHSCORES"}}
	case "stream":
		return [][]string{{"XINFO", "STREAM", key, "FULL", "COUNT", "0"}}
	case "MBbloom--": // One piece holds all of a filter of the grammar's sizes.
		return [][]string{{"BF.SCANDUMP", key, "0"}, {"BF.SCANDUMP", key, "1"}}
	}
	panic("no commands are listed that read a value of type " + kind)
}
