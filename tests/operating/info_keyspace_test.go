package operating

import (
	"fmt"
	"math"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/harness"
)

func TestKeyspaceInfoHasTheAverageTTLAndHashesThatExpire(t *testing.T) {
	t.Parallel()
	now := time.Now()
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Now = func() time.Time { return now } })
	c := cairn.Connect()
	harness.AttemptAll(c, "SET plain v", "HSET h a 1 b 2")
	if got := c.Info("db0"); got != "keys=2,expires=0,avg_ttl=0,subexpiry=0" {
		t.Fatalf("db0 is %s", got)
	}
	harness.AttemptAll(c, "SET a v EX 100", "SET moved v EX 1", "EXPIRE moved 300", "SET kept v EX 5", "PERSIST kept", "HEXPIRE h 50 FIELDS 2 a b")
	harness.AwaitInfo(t, c, "db0", "keys=5,expires=2,avg_ttl=200000,subexpiry=1")
	c.Must("SWAPDB", "0", "1")
	harness.AttemptAll(c, "SET a v EX 7")
	harness.AwaitInfo(t, c, "db0", "keys=1,expires=1,avg_ttl=7000,subexpiry=0")
	harness.AwaitInfo(t, c, "db1", "keys=5,expires=2,avg_ttl=200000,subexpiry=1")

	c.Must("FLUSHALL")
	c.Must("EVAL", `for i = 1, 4000 do
		redis.call('SET', 'short' .. i, 1, 'EX', 1000)
		redis.call('SET', 'long' .. i, 1, 'EX', 9000)
		redis.call('HSETEX', 'hash' .. i, 'EX', 4000 + i, 'FIELDS', 1, 'f', 1)
	end`, "0")
	cairn.Restart()
	c = cairn.Connect()
	harness.Eventually(t, "the estimates are within 5%", func() bool {
		var ttl, hashes float64
		_, err := fmt.Sscanf(c.Info("db0"), "keys=12000,expires=8000,avg_ttl=%f,subexpiry=%f", &ttl, &hashes)
		return err == nil && math.Abs(ttl/5_000_000-1) < 0.05 && math.Abs(hashes/4000-1) < 0.05
	})
}
