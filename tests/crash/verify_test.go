package crash

import (
	"errors"
	"fmt"
	"slices"

	"cairn/tests/contents"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

var errLostWrite = errors.New("a write that a client was told of is lost")

// verify requires a recovered server to hold, for each writer, the outcome of a
// prefix of its commands that includes all that any client was told of. It
// brings the model to the same state.
func (load *crashWorkload) verify(address string) error {
	recovered := harness.Connect(load.t, address)
	defer func() { _ = recovered.Conn.Close() }()
	load.membersReplayed += harness.MemberWrites(recovered)
	for _, w := range load.writers {
		if err := w.verify(recovered); err != nil {
			return fmt.Errorf("seed %d, crash %d, database %s: %w", *workload.Seed, load.runs, w.db, err)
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
	got := contents.Read(recovered)

	certain := max(mark-1, w.acked)
	w.advanceModel(certain)
	difference := contents.Difference(got, contents.Read(w.model))
	if difference != "" && certain < mark {
		command := w.sent[0]
		w.advanceModel(mark)
		if with := contents.Difference(got, contents.Read(w.model)); with != "" {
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
	harness.DoAll(w.model, slices.Concat(w.sent[:count]...))
	w.sent, w.first = w.sent[count:], last+1
}
