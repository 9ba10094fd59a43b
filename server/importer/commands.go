package importer

import (
	"cmp"
	"errors"

	"cairn/conf"
	"cairn/server/commands"
	"cairn/server/executor"
	"cairn/server/lifetime"
	"cairn/server/script"
	"cairn/server/sieve"
)

// replayedBulkBytes stands for proto-max-bulk-len, to which Redis does not hold its AOF.
const replayedBulkBytes = 4 << 30

// commandRunner runs the commands of one file of an AOF.
type commandRunner struct {
	im       *importer
	replayer executor.Replayer
	sieve    *sieve.Sieve // Nil unless things may be left out.
}

// newCommandRunner runs commands under the default settings, until life ends.
func (im *importer) newCommandRunner(life *lifetime.Lifetime) (*commandRunner, error) {
	config := conf.Default()
	config.Databases, config.ProtoMaxBulkLen = im.store.Databases(), replayedBulkBytes
	config.Renames = im.Renames
	config.MaxMemory = cmp.Or(im.Store.MemoryBytes, config.MaxMemory)
	table := commands.NewTable(commands.Parts{Scripts: new(script.Cache)})
	e, err := executor.New(table, conf.NewLive(config), im.Store.Log, life)
	if err != nil {
		return nil, err
	}
	im.store.SuspendExpiry()
	e.UseStore(im.store)
	r := &commandRunner{im: im, replayer: e.NewReplayer()}
	if im.LeaveOut {
		r.sieve = sieve.BetweenTransactions(table, r.replayer.Tx(), im.tell)
	}
	return r, nil
}

func (r *commandRunner) run(args [][]byte) error {
	switch {
	case r.replayer.IsScript(args):
		return r.runScript(args)
	case r.sieve != nil:
		return r.sieve.Run(r.replayer.DB(), args, r.replayer.Run)
	}
	return r.replayer.Run(args)
}

func (r *commandRunner) runScript(args [][]byte) error {
	if r.im.lacksKeys {
		return errors.New("a script may depend on the keys that were left out; have Redis load the AOF and SAVE, and import that snapshot")
	}
	failure, err := r.replayer.RunScript(args)
	if failure != nil && !r.im.scriptHasFailed {
		r.im.scriptHasFailed = true
		r.im.Store.Log.Warn("a script of the AOF has raised an error, as it presumably did in Redis; its earlier writes stand, and further such errors are not shown",
			"error", failure)
	}
	return err
}
