package psync

import (
	"fmt"
	"strings"
	"testing"
)

func infoOf(run, id string, offset int, previous string, next int) string {
	return fmt.Sprintf("# Server\r\nrun_id:%s\r\nloading:0\r\nmaster_replid:%s\r\nmaster_replid2:%s\r\nmaster_repl_offset:%d\r\nsecond_repl_offset:%d\r\n",
		run, id, previous, offset, next)
}

func TestWhichPrimariesHaveHadTheData(t *testing.T) {
	origin, none := Origin{Position{oldID, 100}, "run"}, strings.Repeat("0", idBytes)
	for name, c := range map[string]struct {
		info string
		want bool
	}{
		"the same process, with another history": {infoOf("run", newID, 100, none, -1), true},
		"a replica that is as far":               {infoOf("other", oldID, 100, none, -1), true},
		"a replica that is behind":               {infoOf("other", oldID, 99, none, -1), false},
		"a successor that had it all":            {infoOf("other", newID, 900, oldID, 101), true},
		"a successor that lacked a byte":         {infoOf("other", newID, 900, oldID, 100), false},
		"another process that is further":        {infoOf("other", newID, 900, none, -1), false},
	} {
		primary, err := parseLineage(c.info)
		if got := origin.leadsTo(primary); got != c.want || err != nil {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
		if (Origin{}).leadsTo(primary) {
			t.Errorf("%s has had data that came from no Redis", name)
		}
	}
}

func FuzzLineage(f *testing.F) {
	f.Add(infoOf("run", newID, 900, oldID, 101))
	f.Fuzz(func(t *testing.T, info string) {
		primary, err := parseLineage(info)
		if err == nil && (Origin{Position{oldID, 1}, newID}).leadsTo(primary) && !strings.Contains(info, oldID) && !strings.Contains(info, newID) {
			t.Fatalf("%q passes for the primary without naming it", info)
		}
	})
}
