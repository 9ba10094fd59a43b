package server

import (
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"cairn/storage"
)

// migrateOptionsFrom is the index of MIGRATE's first option.
const migrateOptionsFrom = 6

func init() {
	const taken = keyRW | keyAccess | keyDelete
	single, listed := keyAt(3, taken), keySpec{flags: taken | keyIncomplete, keyword: "KEYS", index: -2, last: -1, step: 1}
	register("generic", []command{
		{name: "migrate", arity: -6, flags: write, ownsTransactions: true, run: migrate, secret: isMigrateSecret,
			keys: []keySpec{
				{flags: taken, find: findMigratedKeys, listedAs: &single},
				{flags: taken, find: func([][]byte) (first, last int) { return 0, -1 }, listedAs: &listed},
			},
			categories: []string{"dangerous"}, tips: []string{"nondeterministic_output"},
			usage:   "host port key destination-db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] [KEYS key ...]",
			summary: "Moves keys to another server, which may be a Redis."},
	})
	addInfo("Stats", func(r *infoReport) { r.number("migrate_cached_sockets", r.server.migrations.peers.size()) })
}

// migrations is the server's part in moving keys and slots.
type migrations struct {
	busy     busyKeys
	peers    peerCache
	takeover sync.RWMutex // Held by CLUSTER SETSLOT NODE.
}

// awaitTakeover waits while the node may own a slot without knowing. The source
// knows first, and the two would send a client back and forth until it gave up.
func (m *migrations) awaitTakeover() {
	m.takeover.RLock()
	defer m.takeover.RUnlock()
}

// migrateOption returns how many values follow an option.
func migrateOption(word []byte) (values int) {
	switch {
	case is(word, "AUTH"):
		return 1
	case is(word, "AUTH2"):
		return 2
	}
	return 0
}

func findMigratedKeys(args [][]byte) (first, last int) {
	for i := migrateOptionsFrom; i < len(args); i += 1 + migrateOption(args[i]) {
		switch {
		case !is(args[i], "KEYS"):
		case len(args[3]) > 0:
			return 0, -1
		case i+1 < len(args):
			return i + 1, len(args) - 1
		}
	}
	return 3, 3
}

func isMigrateSecret(args [][]byte, at int) bool {
	for i := migrateOptionsFrom; i < at && !is(args[i], "KEYS"); i += 1 + migrateOption(args[i]) {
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
		case is(word, "COPY"):
			r.copies = true
		case is(word, "REPLACE"):
			r.replaces = true
		case values > 0 && values <= len(options):
			r.credentials, options = options[:values], options[values:]
		case !is(word, "KEYS"):
			return r, errSyntax
		case len(args[3]) > 0:
			return r, replyError("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string")
		default:
			r.names, options = options, nil
		}
	}
	milliseconds, err := parseInt(args[5])
	if err != nil {
		return r, err
	}
	if r.timeout = time.Duration(min(milliseconds, math.MaxInt32)) * time.Millisecond; milliseconds <= 0 {
		r.timeout = time.Second
	}
	r.db, err = parseInt(args[4])
	return r, err
}

// migrateBatchKeys share their round trips and syncs, and are busy together.
const migrateBatchKeys = 512

func migrate(c *call) error {
	request, err := parseMigrate(c.args)
	if err != nil {
		return err
	}
	if c.within != topLevel {
		return replyError("ERR MIGRATE is not allowed in a transaction or a script, which would hold its keys while it waits for the target")
	}
	m := migration{call: c, migrateRequest: request}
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
		c.out.OK()
	default:
		c.out.Status("NOKEY")
	}
	return nil
}

// isDeparting reports whether a MIGRATE that did not finish may have left a copy
// of a key on another node. The key must be locked.
func (c *call) isDeparting(name []byte) bool {
	return c.server.cluster != nil && c.tx.ExistsIn(storage.DepartureDB, name)
}
