package apps

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"
	"golang.org/x/sync/errgroup"

	"cairn/tests/harness"
)

// must unwraps a client's result. It panics, since a call cannot spread its results beside a *testing.T.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// contend runs step 100 times, four at once.
func contend(t *testing.T, step func() error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(4)
	for range 100 {
		group.Go(step)
	}
	expect(t, group.Wait(), nil)
}

func connectGoRedis(t *testing.T, options redis.Options) (*redis.Client, server) {
	s := startServer(t, "NOSCRIPT", "evalsha", "ERR")
	options.Addr, options.ReadTimeout = s.address, programTimeout
	client := redis.NewClient(&options)
	t.Cleanup(func() { _ = client.Close() })
	return client, s
}

func TestGoRedis(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		t.Run("RESP"+strconv.Itoa(protocol), func(t *testing.T) {
			client, _ := connectGoRedis(t, redis.Options{Protocol: protocol, ClientName: "app"})
			goRedisData(t, client)
			goRedisMessages(t, client)
			goRedisIntrospection(t, client)
		})
	}
}

func goRedisData(t *testing.T, client *redis.Client) {
	ctx := t.Context()
	must(client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for n := range 1000 {
			pipe.Set(ctx, "key:"+strconv.Itoa(n), n, time.Hour)
			pipe.ZAdd(ctx, "board", redis.Z{Score: float64(n) / 2, Member: n})
		}
		return nil
	}))
	scanned, keys := map[string]bool{}, client.Scan(ctx, 0, "key:*", 50).Iterator()
	for key := range keys.Vals(ctx) {
		scanned[key] = true
	}
	expect(t, len(must(scanned, keys.Err())), 1000)
	expect(t, must(client.ZPopMax(ctx, "board").Result()), []redis.Z{{Score: 499.5, Member: "999"}})

	increment := func(tx *redis.Tx) error {
		n, _ := tx.Get(ctx, "n").Int() // Missing at first.
		_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.Set(ctx, "n", n+1, 0).Err() })
		return err
	}
	contend(t, func() error {
		for {
			if err := client.Watch(ctx, increment, "n"); !errors.Is(err, redis.TxFailedErr) {
				return err
			}
		}
	})
	expect(t, must(redis.NewScript("return 2 * redis.call('GET', KEYS[1])").Run(ctx, client, []string{"n"}).Int()), 200)
}

func goRedisMessages(t *testing.T, client *redis.Client) {
	ctx := t.Context()
	subscriber := client.Subscribe(ctx, "news")
	defer func() { _ = subscriber.Close() }()
	must(subscriber.ReceiveTimeout(ctx, programTimeout))
	expect(t, must(client.Publish(ctx, "news", "rain").Result()), 1)
	expect(t, must(subscriber.ReceiveMessage(ctx)).Payload, "rain")

	must(client.XGroupCreateMkStream(ctx, "work", "crew", "0").Result())
	id := must(client.XAdd(ctx, &redis.XAddArgs{Stream: "work", Values: []string{"job", "1"}}).Result())
	read := must(client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "crew", Consumer: "w1", Streams: []string{"work", ">"}}).Result())
	expect(t, read[0].Messages[0].ID, id)
	expect(t, must(client.XInfoStream(ctx, "work").Result()).LastGeneratedID, id)
	expect(t, must(client.XInfoStreamFull(ctx, "work", 10).Result()).Groups[0].Pending[0].ID, id)
	expect(t, must(client.XInfoConsumers(ctx, "work", "crew").Result())[0].Pending, 1)
	expect(t, must(client.XAck(ctx, "work", "crew", id).Result()), 1)
}

// goRedisIntrospection covers the replies that go-redis parses strictly.
func goRedisIntrospection(t *testing.T, client *redis.Client) {
	ctx := t.Context()
	expect(t, must(client.ClientInfo(ctx).Result()).Name, "app")
	expect(t, must(client.Command(ctx).Result())["mset"].StepCount, 2)
	expect(t, must(client.InfoMap(ctx).Result())["Replication"]["role"], "master")
	must(client.ConfigSet(ctx, "slowlog-log-slower-than", "0").Result())
	must(client.FunctionLoad(ctx, "#!lua name=lib\nredis.register_function('one', function() return 1 end)").Result())
	expect(t, must(client.SlowLogGet(ctx, 1).Result())[0].ClientName, "app")
	expect(t, must(client.FunctionList(ctx, redis.FunctionListQuery{}).Result())[0].Functions[0].Name, "one")
	expect(t, must(client.FunctionStats(ctx).Result()).Engines[0].FunctionsCount, 1)
}

func TestGoRedisCaching(t *testing.T) {
	client, s := connectGoRedis(t, redis.Options{Protocol: 3, ClientSideCacheConfig: &redis.ClientSideCacheConfig{MaxEntries: 100}})
	checkCaching(t, s, func() (string, bool) {
		hits := client.CSCStats().Hits
		value := client.Get(t.Context(), "cached").Val()
		return value, client.CSCStats().Hits > hits
	})
}

// checkCaching changes the key "cached" in several ways, and expects get to cache each new value.
func checkCaching(t *testing.T, s server, get func() (value string, wasCached bool)) {
	for _, change := range []struct {
		command []string
		want    string
	}{
		{[]string{"SET", "cached", "1"}, "1"},
		{[]string{"EVAL", "return redis.call('INCR', 'cached')", "0"}, "2"},
		{[]string{"PEXPIRE", "cached", "20"}, ""},
		{[]string{"MSET", "cached", "3"}, "3"},
		{[]string{"FLUSHALL"}, ""},
	} {
		s.Must(change.command...)
		harness.Eventually(t, "the cache follows "+change.command[0], func() bool {
			value, wasCached := get()
			return value == change.want && (wasCached || value == "")
		})
	}
}

func rueidisOptions(t *testing.T) (rueidis.ClientOption, server) {
	s := startServer(t, "NOSCRIPT", "evalsha", "ERR", "cluster|shards")
	return rueidis.ClientOption{InitAddress: []string{s.address}}, s
}

func TestRueidisCaching(t *testing.T) {
	for name, tracking := range map[string][]string{"OPTIN": nil, "BCAST": {"PREFIX", "cache", "BCAST"}} {
		t.Run(name, func(t *testing.T) {
			options, s := rueidisOptions(t)
			options.ClientTrackingOptions = tracking
			client := must(rueidis.NewClient(options))
			defer client.Close()
			checkCaching(t, s, func() (string, bool) {
				result := client.DoCache(t.Context(), client.B().Get().Key("cached").Cache(), time.Hour)
				value, _ := result.ToString() // Empty for a missing key.
				return value, result.IsCacheHit()
			})
		})
	}
}

// TestRueidisLock uses a lock whose waiters are woken by invalidations.
func TestRueidisLock(t *testing.T) {
	options, s := rueidisOptions(t)
	client := must(rueidis.NewClient(options))
	defer client.Close()
	locker := must(rueidislock.NewLocker(rueidislock.LockerOption{ClientOption: options, KeyMajority: 1, TryNextAfter: 5 * time.Second}))
	defer locker.Close()
	// The locker can lose a wake-up by itself, as it counts a failed attempt only after
	// starting the goroutine that reads the count. So a few waits may be begun again.
	var stalls atomic.Int32
	lock := func() (context.Context, context.CancelFunc, error) {
		for {
			waiting, giveUp := context.WithCancel(t.Context())
			timer := time.AfterFunc(3*time.Second, giveUp)
			ctx, unlock, err := locker.WithContext(waiting, "lock")
			if timer.Stop() || err != nil && stalls.Add(1) > 12 {
				return ctx, unlock, err
			}
			if err == nil {
				unlock()
			}
		}
	}
	contend(t, func() error {
		ctx, unlock, err := lock()
		if err != nil {
			return err
		}
		defer unlock()
		n, _ := client.Do(ctx, client.B().Get().Key("n").Build()).AsInt64() // Missing at first.
		return client.Do(ctx, client.B().Set().Key("n").Value(strconv.FormatInt(n+1, 10)).Build()).Error()
	})
	s.Expect(`"100"`, "GET", "n")
}
