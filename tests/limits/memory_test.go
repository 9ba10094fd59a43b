package limits

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

var (
	everyMemoryCase = flag.Bool("memory-all", false, "measure every command in TestTheMemoryBudgetHolds, not only one of each kind")
	elementBytes    = flag.Int("element-bytes", megabyte, "the size of the large elements in TestTheMemoryBudgetHolds")
)

const (
	crowdClients = 40
	manySets     = 100
)

// memoryCases are commands on the keys of fillWithLargeElements, with ";" between them and "_" for a space.
var memoryCases = []struct {
	quick    bool
	clients  int
	commands string
}{
	{true, crowdClients, "HGET hash 0"},
	{true, crowdClients, "SORT list ALPHA LIMIT 0 1"},
	{true, crowdClients, "ZUNION 1 small"},
	{true, crowdClients, "COPY set own$"},
	{true, crowdClients, "EVAL return_#redis.call('hget','hash','0') 0"},
	{true, crowdClients, "MULTI; LINDEX list 0; EXEC"},
	{true, 1, "SORT long ALPHA LIMIT 0 5"},
	{true, 1, "SUNION PARTS"},
	{true, 1, "SDIFF small PARTS"},

	{false, crowdClients, "GET string0; MGET string1 string2; GETRANGE string0 1 -2; DUMP string0"},
	{false, crowdClients, "LCS text0 text1"},
	{false, crowdClients, "HGETALL hash"},
	{false, crowdClients, "HMGET hash 0 1 2; HSTRLEN hash 0; HVALS hash"},
	{false, crowdClients, "HSCAN hash 0"},
	{false, crowdClients, "HRANDFIELD hash 2 WITHVALUES; HRANDFIELD hash -3 WITHVALUES"},
	{false, crowdClients, "HKEYS fields"},
	{false, crowdClients, "HSCAN fields 0 COUNT 1"},
	{false, crowdClients, "HRANDFIELD fields 2; HEXISTS fields x"},
	{false, crowdClients, "COPY hash own$; HGETEX own$ EX 100 FIELDS 1 0; HGETDEL own$ FIELDS 2 0 1"},
	{false, crowdClients, "LRANGE list 0 -1"},
	{false, crowdClients, "LPOS list x; LREM list 0 x; LINSERT list BEFORE x y"},
	{false, crowdClients, "LMOVE list list LEFT RIGHT"},
	{false, crowdClients, "COPY list own$; LPOP own$ 2; BLPOP own$ 0"},
	{false, crowdClients, "SORT list ALPHA STORE own$"},
	{false, crowdClients, "SORT digits BY string* ALPHA GET string*"},
	{false, crowdClients, "SMEMBERS set"},
	{false, crowdClients, "SSCAN set 0 COUNT 1"},
	{false, crowdClients, "SRANDMEMBER set 2; SRANDMEMBER set -3"},
	{false, crowdClients, "SINTER set set; SINTERCARD 2 set set"},
	{false, crowdClients, "SUNION set part0; SDIFF set part0"},
	{false, crowdClients, "SUNIONSTORE own$ set part0; SPOP own$ 2; SPOP own$"},
	{false, crowdClients, "ZRANGE zset 0 -1 WITHSCORES"},
	{false, crowdClients, "ZSCAN zset 0 COUNT 1; ZRANDMEMBER zset 2; ZCOUNT zset -inf +inf"},
	{false, crowdClients, "ZUNION 2 zset set; ZINTER 2 zset zset; ZDIFF 2 zset part0"},
	{false, crowdClients, "ZUNIONSTORE own$ 2 zset set; ZPOPMIN own$ 2; ZREMRANGEBYRANK own$ 0 1"},
	{false, crowdClients, "ZRANGESTORE own$ zset 0 -1; ZMPOP 1 own$ MAX"},
	{false, crowdClients, "GEOSEARCH zset FROMLONLAT 1 1 BYRADIUS 999 km ASC"},
	{false, crowdClients, "GEOSEARCHSTORE own$ zset FROMLONLAT 1 1 BYRADIUS 999 km"},
	{false, crowdClients, "XRANGE stream - +; XREAD STREAMS stream 0"},
	{false, crowdClients, "XINFO STREAM stream FULL"},
	{false, crowdClients, "XGROUP CREATE stream g$ 0; XREADGROUP GROUP g$ a STREAMS stream >; XAUTOCLAIM stream g$ b 0 0"},
	{false, crowdClients, "DUMP hash; DUMP list"},
	{false, crowdClients, "DUMP set; DUMP zset; DUMP stream"},
	{false, crowdClients, "MEMORY USAGE hash; MEMORY USAGE zset; OBJECT ENCODING set"},
	{false, crowdClients, "EVAL return_redis.call('lrange','list',0,-1) 0"},
	{false, crowdClients, "EVAL for_i=1,2000_do_redis.call('hset',KEYS[1],i,('x'):rep(700))_end 1 own$"},
	{false, crowdClients, "SORT small"},
	{false, crowdClients, "SUNIONSTORE own$ small; ZUNIONSTORE own$ 1 small"},
	{false, 1, "LRANGE long 0 -1; DUMP long; COPY long own$"},
	{false, 1, "SORT long ALPHA STORE own$"},
	{false, 1, fmt.Sprint("ZUNIONSTORE own$ ", manySets, " PARTS")},
	{false, 1, "SRANDMEMBER parts 90; SSCAN parts 0 COUNT 100; SPOP parts 90"},
}

func fillWithLargeElements(c *harness.Client) (parts []string) {
	for i := range 3 {
		n, element := strconv.Itoa(i), workload.Noise(i, *elementBytes)
		c.Must("SET", "string"+n, element)
		c.Must("SET", "text"+n, workload.Noise(i, 6000))
		c.Must("HSET", "hash", n, element)
		c.Must("HSET", "fields", element, n)
		c.Must("RPUSH", "list", element)
		c.Must("RPUSH", "digits", n)
		c.Must("SADD", "set", element)
		c.Must("GEOADD", "zset", n, n, element)
		c.Must("XADD", "stream", "*", "field", element)
	}
	for i := range manySets {
		parts = append(parts, "part"+strconv.Itoa(i))
		c.Must("SADD", parts[i], workload.Noise(i, megabyte))
		c.Must("RPUSH", "long", workload.Noise(i, megabyte))
	}
	if *everyMemoryCase {
		c.Must(append([]string{"SUNIONSTORE", "parts"}, parts...)...)
	}
	c.Must("EVAL", "for i = 1, 40000 do redis.call('sadd', 'small', i) end", "0")
	return parts
}

func TestTheMemoryBudgetHolds(t *testing.T) {
	const budget = 64 * megabyte
	dir := harness.TempDir(t)
	p := startMeasured(t, dir, budget)
	client := harness.Connect(t, p.Address)
	parts := strings.Join(fillWithLargeElements(client), " ")
	for _, c := range memoryCases {
		if !c.quick && !*everyMemoryCase {
			continue
		}
		t.Run(c.commands, func(t *testing.T) {
			var commands [][]string
			for command := range strings.SplitSeq(strings.ReplaceAll(c.commands, "PARTS", parts), ";") {
				args := strings.Fields(command)
				for i := range args {
					args[i] = strings.ReplaceAll(args[i], "_", " ")
				}
				commands = append(commands, args)
			}
			client.Must("MEMORY", "PURGE")
			requireWithinBudget(t, p, budget, c.clients, commands...)
			for i := range c.clients {
				client.Must("DEL", "own"+strconv.Itoa(i))
			}
		})
	}
}

func TestManyReadersOfAHugeFieldTakeTurns(t *testing.T) {
	const budget = 64 * megabyte
	dir := harness.TempDir(t)
	p := startMeasured(t, dir, budget)
	harness.Connect(t, p.Address).Must("HSET", "hash", "field", workload.Noise(0, 10*megabyte))
	if err := p.Stop(); err != nil {
		t.Fatal(err)
	}
	p = startMeasured(t, dir, budget)
	requireWithinBudget(t, p, budget, 20, []string{"HGET", "hash", "field"})
}

// processorTime is in hundredths of a second.
func processorTime(t *testing.T, p *harness.Process) int {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	if err != nil {
		t.Fatal(err)
	}
	_, afterName, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(afterName)
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return user + system
}

func TestAnIdleServerRestsWhenItsMemoryIsFull(t *testing.T) {
	t.Parallel()
	p := startMeasured(t, harness.TempDir(t), 32*megabyte)
	client := harness.Connect(t, p.Address)
	client.Must("MULTI") // Its queue is memory that no collection can free.
	for i := range 24 {
		client.Must("SET", "k", workload.Noise(i, megabyte))
	}
	harness.Eventually(t, "the server rests for two seconds", func() bool {
		before := processorTime(t, p)
		time.Sleep(2 * time.Second)
		return processorTime(t, p)-before <= 2
	})
}
