package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/remote"
	"cairn/server/sieve"
	"cairn/storage"
)

// scannedKeys is what one SCAN asks for. It holds a server up for about a millisecond.
const scannedKeys = 500

// Server inspects a running server, or every primary of its cluster. It uses ordinary
// commands, so the server need neither allow PSYNC nor make a snapshot.
func Server(ctx context.Context, server remote.Server, options Options) (Report, error) {
	s := &survey{findings: newFindings(options), Options: options, libraries: map[string]bool{}, checkLibrary: sieve.LibraryCheck()}
	topology, err := remote.Discover(ctx, server)
	if err != nil {
		return s.finish(err)
	}
	var nodes []node
	for _, shard := range topology.Shards {
		n := node{Client: shard.Primary.Client(), address: shard.Primary.String()}
		hangUp := func() { _ = n.Close() } // It was only read.
		defer hangUp()
		defer context.AfterFunc(ctx, hangUp)()
		text, err := n.Info(ctx, "all").Result()
		if err != nil {
			return s.finish(fmt.Errorf("%s: INFO: %w", n.address, err))
		}
		n.info = parseInfo(text)
		for _, keys := range n.info.keys {
			s.total += keys
		}
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		if err := s.inspect(ctx, n); err != nil {
			return s.finish(fmt.Errorf("%s: %w", n.address, err))
		}
	}
	s.noteLackedCommands(nodes)
	return s.finish(nil)
}

// node is one primary.
type node struct {
	*redis.Client
	address string
	info    info
}

// survey is an inspection of running servers.
type survey struct {
	*findings
	Options
	done, total  int64
	libraries    map[string]bool // Those that have been checked. Each node of a cluster has its own copy.
	checkLibrary func(source []byte) error
}

func (s *survey) inspect(ctx context.Context, n node) error {
	for _, db := range n.info.databases() {
		if err := s.inspectKeys(ctx, n, db); err != nil {
			return fmt.Errorf("database %d: %w", db, err)
		}
	}
	for _, step := range []func(context.Context, node) error{s.inspectLibraries, s.inspectModules, s.noteLongElements, s.noteFollowing} {
		if err := step(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) inspectKeys(ctx context.Context, n node, db int) error {
	conn := n.Conn()
	defer func() { _ = conn.Close() }() // It was only read.
	if db != 0 {                        // Database 0 comes first. Some servers refuse any SELECT.
		if err := conn.Select(ctx, db).Err(); err != nil {
			return fmt.Errorf("SELECT: %w", err)
		}
	}
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		names, next, err := conn.Scan(ctx, cursor, "", scannedKeys).Result()
		if err != nil {
			return fmt.Errorf("SCAN: %w", err)
		}
		if err := s.inspectTypes(ctx, conn.Pipeline(), db, names); err != nil {
			return err
		}
		cursor, s.done = next, s.done+int64(len(names))
		s.Progress(min(s.done, s.total), s.total)
	}
	return nil
}

func (s *survey) inspectTypes(ctx context.Context, pipeline redis.Pipeliner, db int, names []string) error {
	replies := make([]*redis.StatusCmd, len(names))
	for i, name := range names {
		replies[i] = pipeline.Type(ctx, name)
	}
	_, _ = pipeline.Exec(ctx) // Each reply has its own error.
	for i, reply := range replies {
		switch kind, err := reply.Result(); {
		case redis.HasErrorPrefix(err, "MOVED "), redis.HasErrorPrefix(err, "ASK "):
			s.note("Slots were moving, so some keys may have been missed. Inspect again once they have settled.")
		case err != nil:
			return fmt.Errorf("TYPE %.200q: %w", names[i], err)
		case kind != "none":
			s.inspectKey(db, []byte(names[i]), kind)
		}
	}
	return nil
}

func (s *survey) inspectKey(db int, name []byte, kind string) {
	var found []obstacle.Obstacle
	if db >= s.Target.Databases {
		found = append(found, dump.DatabaseObstacle(db, name, s.Target.Databases, s.Target.Mode))
	}
	if len(name) > storage.MaxNameBytes {
		found = append(found, dump.KeyObstacle(dump.ErrLongName, db, name))
	}
	if lacked := dump.LackedType(kind); lacked != "" {
		found = append(found, dump.KeyObstacle(lacked, db, name))
	}
	for _, o := range found {
		s.add(o)
	}
	if len(found) == 0 {
		s.Keys++
	}
}

func (s *survey) inspectLibraries(ctx context.Context, n node) error {
	if !n.info.isAtLeast(7, 0) {
		return nil
	}
	libraries, err := n.FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
	for _, library := range libraries {
		if s.libraries[library.Code] {
			continue
		}
		s.libraries[library.Code] = true
		if failure := s.checkLibrary([]byte(library.Code)); failure != nil {
			s.add(dump.LibraryObstacle([]byte(library.Code), failure))
		} else {
			s.Libraries++
		}
	}
	return s.excuse(err, "The libraries of functions")
}

func (s *survey) inspectModules(ctx context.Context, n node) error {
	// These two are built in, and keep nothing outside the keys.
	modules := slices.DeleteFunc(slices.Clone(n.info.modules), func(name string) bool { return name == "vectorset" || name == "lua" })
	if len(modules) > 0 {
		s.note("These modules are loaded: %s. Of their data outside the keys, only search indexes were looked for.", obstacle.Printable(strings.Join(modules, ", ")))
	}
	if !slices.Contains(modules, "search") {
		return nil
	}
	indexes, err := n.Do(ctx, "FT._LIST").StringSlice()
	for _, name := range indexes {
		s.add(obstacle.Obstacle{Cause: "a search index", Remedy: obstacle.NoneNeeded, Subject: obstacle.Index, Name: []byte(name), MayRepeat: true})
	}
	return s.excuse(err, "Search indexes")
}

// excuse turns a server's refusal to show something into a note. It returns any other error.
func (s *survey) excuse(err error, what string) error {
	if !remote.IsRefusal(err) {
		return err
	}
	s.note("%s were not checked: %s", what, obstacle.Printable(err.Error()))
	return nil
}

// note says a thing once, however many nodes it is true of.
func (s *survey) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, text) {
		s.Notes = append(s.Notes, text)
	}
}
