package inspect

import (
	"fmt"
	"slices"
	"testing"
)

const sampleInfo = "# Server\r\nredis_version:6.2.14\r\nmodule:name=search,ver=80002,api=1\r\ncmdstat_config|get:calls=2,usec=9\r\n" +
	"cmdstat_refused:calls=0,usec=0,rejected_calls=1\r\ndb3:keys=7,expires=0\r\ndb0_distrib_strings_sizes:2=1\r\n"

func TestParseInfo(t *testing.T) {
	if got := fmt.Sprint(parseInfo(sampleInfo)); got != "{6 2 map[3:7] [search] [config|get]}" {
		t.Errorf("got %s", got)
	}
}

func FuzzParseInfo(f *testing.F) {
	f.Add(sampleInfo)
	f.Fuzz(func(t *testing.T, text string) {
		if databases := parseInfo(text).databases(); databases[0] != 0 || !slices.IsSorted(databases) {
			t.Errorf("the databases are %v", databases)
		}
	})
}
