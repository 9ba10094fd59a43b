package operating

import (
	"strings"
	"testing"

	"cairn/tests/harness"
)

func TestKeySizesAreCountedByTypeAndDatabase(t *testing.T) {
	t.Parallel()
	c := harness.StartEmbedded(t).Connect()
	c.Must("SET", "empty", "")
	c.Must("EVAL", "for i = 1, 300 do redis.call('SET', i, 'abc') end", "0")
	harness.AttemptAll(c, "SETRANGE long 3000 v", "RPUSH l a b c d", "SADD s a", "ZADD z 1 a 2 b", "XADD x * f v", "SELECT 2", "HSET h a 1 b 2 c 3")
	want := strings.Join([]string{
		"# Keysizes", "db0_distrib_strings_sizes:0=1,2=300,2K=1", "db0_distrib_lists_items:4=1",
		"db0_distrib_sets_items:1=1", "db0_distrib_zsets_items:2=1", "db2_distrib_hashes_items:2=1", "",
	}, "\r\n")
	harness.Eventually(t, "the keys are counted", func() bool { return c.Must("INFO", "keysizes").Text == want })
}
