package transfer

import (
	"math"
	"net"
	"slices"
	"time"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/migrate"
)

// migrateOptionsFrom is the index of MIGRATE's first option.
const migrateOptionsFrom = 6

func (f *family) migrateRows() []command.Spec {
	const taken = command.KeyRW | command.KeyAccess | command.KeyDelete
	single, listed := command.KeyAt(3, taken), command.KeySpec{Flags: taken | command.KeyIncomplete, Keyword: "KEYS", Index: -2, Last: -1, Step: 1}
	return command.Group("generic", []command.Spec{
		{Name: "migrate", Arity: -6, Flags: command.Write, OwnsTransactions: true, MovesKeys: true, Replay: command.ReplayNever,
			Run: executor.Bind(f.migrateKeys), Secret: isMigrateSecret,
			Keys: []command.KeySpec{
				{Flags: taken, Find: findMigratedKeys, ListedAs: &single},
				{Flags: taken, Find: func([][]byte) (first, last int) { return 0, -1 }, ListedAs: &listed},
			},
			Categories: []string{"dangerous"}, Tips: []string{"nondeterministic_output"},
			Usage:   "host port key destination-db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] [KEYS key ...]",
			Summary: "Moves keys to another server, which may be a Redis."},
	})
}

// migrateOption returns how many values follow an option.
func migrateOption(word []byte) (values int) {
	switch {
	case command.Is(word, "AUTH"):
		return 1
	case command.Is(word, "AUTH2"):
		return 2
	}
	return 0
}

func findMigratedKeys(args [][]byte) (first, last int) {
	for i := migrateOptionsFrom; i < len(args); i += 1 + migrateOption(args[i]) {
		switch {
		case !command.Is(args[i], "KEYS"):
		case len(args[3]) > 0:
			return 0, -1
		case i+1 < len(args):
			return i + 1, len(args) - 1
		}
	}
	return 3, 3
}

func isMigrateSecret(args [][]byte, at int) bool {
	for i := migrateOptionsFrom; i < at && !command.Is(args[i], "KEYS"); i += 1 + migrateOption(args[i]) {
		if at <= i+migrateOption(args[i]) {
			return true
		}
	}
	return false
}

// migrateRequest is the arguments of MIGRATE.
type migrateRequest struct {
	address          string
	db               int64
	timeout          time.Duration // For each read and write.
	copies, replaces bool
	credentials      [][]byte
	names            [][]byte
}

func parseMigrate(args [][]byte) (r migrateRequest, err error) {
	r.address, r.names = net.JoinHostPort(string(args[1]), string(args[2])), args[3:4]
	for options := args[migrateOptionsFrom:]; len(options) > 0; {
		word, values := options[0], migrateOption(options[0])
		switch options = options[1:]; {
		case command.Is(word, "COPY"):
			r.copies = true
		case command.Is(word, "REPLACE"):
			r.replaces = true
		case values > 0 && values <= len(options):
			r.credentials, options = options[:values], options[values:]
		case !command.Is(word, "KEYS"):
			return r, command.ErrSyntax
		case len(args[3]) > 0:
			return r, command.Error("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string")
		default:
			r.names, options = options, nil
		}
	}
	milliseconds, err := command.ParseInt(args[5])
	if err != nil {
		return r, err
	}
	if r.timeout = time.Duration(min(milliseconds, math.MaxInt32)) * time.Millisecond; milliseconds <= 0 {
		r.timeout = time.Second
	}
	r.db, err = command.ParseInt(args[4])
	return r, err
}

// migrateBatchKeys share their round trips and syncs, and are busy together.
const migrateBatchKeys = 512

func (f *family) migrateKeys(c *executor.Call) error {
	request, err := parseMigrate(c.Args)
	if err != nil {
		return err
	}
	if c.Within != command.TopLevel {
		return command.Error("ERR MIGRATE is not allowed in a transaction or a script, which would hold its keys while it waits for the target")
	}
	m := migration{Call: c, peers: f.peers, migrateRequest: request}
	defer m.hangUp()
	for names := range slices.Chunk(request.names, migrateBatchKeys) {
		if err := m.moveBatch(names); err != nil {
			return err
		}
	}
	switch {
	case m.refusal != nil:
		return m.refusal
	case m.found:
		c.Out.OK()
	default:
		c.Out.Status("NOKEY")
	}
	return nil
}

// isDeparting reports whether a MIGRATE that did not finish may have left a copy
// of a key on another node. The key must be locked.
func isDeparting(c *executor.Call, name []byte) bool {
	return c.InCluster() && c.Tx.ExistsIn(migrate.DepartureDB, name)
}
