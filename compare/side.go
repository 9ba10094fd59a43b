package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"cairn/remote"
)

// sideID indexes whatever there is one of for each side.
type sideID int

const (
	sideA sideID = iota
	sideB
)

var bothSides = [2]sideID{sideA, sideB}

func (s sideID) String() string { return [2]string{"A", "B"}[s] }
func (s sideID) other() sideID  { return 1 - s }

// side is what is known of one of the two servers or clusters.
type side struct {
	id             sideID
	server         remote.Server
	keysByDatabase map[int]int64
	runs           []string // The ids of its primaries' processes, as far as they tell.
	// Redis 6.2 tells only how long a key has left. Fields have deadlines since Redis 7.4 and Valkey 9.
	tellsDeadlines, hasFieldDeadlines bool
	// clockLead is how far its clock is ahead of this machine's.
	clockLead time.Duration

	mu       sync.Mutex
	topology remote.Topology
	clients  map[string]*redis.Client
}

// openSide closes the side's clients when ctx ends.
func openSide(ctx context.Context, id sideID, server remote.Server) (*side, error) {
	s := &side{id: id, server: server, keysByDatabase: map[int]int64{}, clients: map[string]*redis.Client{}}
	context.AfterFunc(ctx, s.close)
	topology, err := s.discover(ctx)
	if err != nil {
		return nil, err
	}
	for _, shard := range topology.Shards {
		if err := s.countKeys(ctx, s.client(shard.Primary)); err != nil {
			return nil, fmt.Errorf("%s: %w", shard.Primary, err)
		}
	}
	client := s.firstClient()
	s.tellsDeadlines, s.hasFieldDeadlines = hasCommand(ctx, client, "PEXPIRETIME"), hasCommand(ctx, client, "HPEXPIRETIME")
	if now, err := client.Time(ctx).Result(); err == nil { // If not, this machine's clock must do.
		s.clockLead = time.Until(now)
	}
	return s, nil
}

// hasCommand sends a command without its arguments, which every server refuses in one of two ways.
func hasCommand(ctx context.Context, client *redis.Client, name string) bool {
	return !isUnknownCommand(client.Do(ctx, name).Err())
}

func isUnknownCommand(err error) bool { return redis.HasErrorPrefix(err, "unknown command") }

// client is for all but the reading of keys.
func (s *side) client(server remote.Server) *redis.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[server.Address] == nil {
		s.clients[server.Address] = server.Client()
	}
	return s.clients[server.Address]
}

func (s *side) firstClient() *redis.Client { return s.client(s.lastTopology().Shards[0].Primary) }

// close breaks off what the clients are doing.
func (s *side) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, client := range s.clients {
		_ = client.Close() // Nothing is left to send.
	}
}

func (s *side) lastTopology() remote.Topology {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.topology
}

// discover asks the server that the user named or, if that fails, the other primaries of its cluster.
func (s *side) discover(ctx context.Context) (remote.Topology, error) {
	topology, err := remote.Discover(ctx, s.server)
	if last := s.lastTopology(); last.IsCluster {
		for i := 0; i < len(last.Shards) && err != nil; i++ {
			topology, err = remote.Discover(ctx, last.Shards[i].Primary)
		}
	}
	if err != nil {
		return topology, err
	}
	if len(topology.Shards) == 0 || len(topology.Shards[0].Slots) == 0 {
		return topology, fmt.Errorf("%s: no node of its cluster has a slot", s.server)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.topology = topology
	return topology, nil
}

func (s *side) isSameAs(other *side) bool {
	if slices.ContainsFunc(s.runs, func(run string) bool { return run != "" && slices.Contains(other.runs, run) }) {
		return true
	}
	return slices.ContainsFunc(s.topology.Shards, func(a remote.Shard) bool {
		return slices.ContainsFunc(other.topology.Shards, func(b remote.Shard) bool {
			return a.Primary.Address == b.Primary.Address
		})
	})
}

// info is a reply to INFO, by field.
type info map[string]string

func readInfo(ctx context.Context, client *redis.Client, sections ...string) (info, error) {
	text, err := client.Info(ctx, sections...).Result()
	fields := info{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	return fields, err
}

// countKeys adds one primary's keys to keysByDatabase.
func (s *side) countKeys(ctx context.Context, client *redis.Client) error {
	fields, err := readInfo(ctx, client)
	switch {
	case remote.IsRefusal(err):
		return s.countKeysWithoutInfo(ctx, client)
	case fields["loading"] == "1" || fields["master_sync_in_progress"] == "1":
		return errors.New("it is still loading its data: compare once it has finished")
	}
	s.runs = append(s.runs, fields["run_id"])
	for name, value := range fields {
		var number int
		var keys int64
		if _, err := fmt.Sscanf(name+":"+value, "db%d:keys=%d", &number, &keys); err == nil {
			s.keysByDatabase[number] += keys
		}
	}
	return err
}

// countKeysWithoutInfo tries each database in turn. INFO is in @dangerous, so a user for reading may well lack it.
func (s *side) countKeysWithoutInfo(ctx context.Context, client *redis.Client) error {
	for number := 0; ; number++ {
		keys, exists, err := sizeOfDatabase(ctx, client, number)
		if !exists {
			return err
		}
		if keys > 0 {
			s.keysByDatabase[number] += keys
		}
	}
}

func sizeOfDatabase(ctx context.Context, client *redis.Client, number int) (keys int64, exists bool, err error) {
	conn := client.Conn()
	defer func() { _ = conn.Close() }() // It goes back to the pool, whose other uses need no database.
	err = conn.Select(ctx, number).Err()
	if remote.IsRefusal(err) && strings.HasPrefix(err.Error(), "ERR") && !isUnknownCommand(err) && number > 0 {
		return 0, false, nil
	}
	if err == nil {
		keys, err = conn.DBSize(ctx).Result()
	}
	return keys, err == nil, err
}

func (s *side) hasDatabase(ctx context.Context, number int) (bool, error) {
	if number == 0 || s.keysByDatabase[number] > 0 {
		return true, nil
	}
	_, exists, err := sizeOfDatabase(ctx, s.firstClient(), number)
	return exists, err
}

func (s *side) keyCount() (total int64) {
	for _, keys := range s.keysByDatabase {
		total += keys
	}
	return total
}
