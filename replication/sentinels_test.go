package replication

import (
	"fmt"
	"testing"
	"time"
)

const ownAddress, replicaAddress = "10.0.0.1:6379", "10.0.0.2:6379"

// hearing plays hellos to a primary whose replica has been silent since its tenth second.
type hearing struct {
	sentinels
	now time.Duration
}

func helloFrom(sentinel int, epoch uint64, primary string) sentinelHello {
	return sentinelHello{knownSentinel{fmt.Sprint("id", sentinel), fmt.Sprint("host:", sentinel), epoch}, primary}
}

func newHearing() *hearing {
	h := &hearing{}
	h.rounds(5, 3, 0, ownAddress)
	return h
}

// rounds has the first few Sentinels speak every two seconds.
func (h *hearing) rounds(count, speakers int, epoch uint64, primary string) *hearing {
	for range count {
		h.now += 2 * time.Second
		for sentinel := range speakers {
			h.hear(helloFrom(sentinel, epoch, primary), h.now, true)
		}
	}
	return h
}

func (h *hearing) vouches() bool {
	return h.vouch(10500*time.Millisecond, 12*time.Second, h.now, func(address string) bool { return address == replicaAddress })
}

func TestWhenSentinelsVouch(t *testing.T) {
	burst := newHearing().rounds(10, 0, 0, "")
	for i := range 30 {
		burst.hear(helloFrom(i%3, 0, ownAddress), burst.now+time.Duration(i)*time.Millisecond, true)
	}
	restarted := &hearing{now: 10 * time.Second}
	restarted.recall(newHearing().rounds(1, 3, 1, ownAddress).known())
	for name, c := range map[string]struct {
		*hearing
		want bool
	}{
		"most go on":                      {newHearing().rounds(2, 2, 0, ownAddress), true},
		"few go on":                       {newHearing().rounds(20, 1, 0, ownAddress), false},
		"they have since fallen silent":   {newHearing().rounds(2, 3, 0, ownAddress).rounds(3, 0, 0, ""), false},
		"old hellos come all at once":     {burst, false},
		"they name the replica":           {newHearing().rounds(20, 3, 1, replicaAddress), false},
		"one has voted":                   {newHearing().rounds(1, 1, 1, ownAddress).rounds(2, 3, 1, ownAddress), false},
		"one has voted, before a restart": {restarted.rounds(3, 3, 1, ownAddress), false},
		"the election has come to naught": {newHearing().rounds(7, 3, 1, ownAddress), true},
		"the others have long been gone":  {newHearing().rounds(400, 1, 0, ownAddress), true},
	} {
		if got := c.vouches(); got != c.want {
			t.Errorf("%s: they vouch: %v", name, got)
		}
	}
}

func TestASentinelThatMovesOrIsReinstalledCountsOnce(t *testing.T) {
	h := newHearing()
	h.hear(sentinelHello{knownSentinel: knownSentinel{ID: "id0", Address: "elsewhere:1"}}, h.now, true)
	h.hear(sentinelHello{knownSentinel: knownSentinel{ID: "another", Address: "host:1"}}, h.now, true)
	if known := h.known(); len(known) != 3 {
		t.Errorf("it knows %v", known)
	}
	if known := h.rounds(1, 1000, 0, ownAddress).known(); len(known) != maxSentinels {
		t.Errorf("it knows %d", len(known))
	}
}

func FuzzSentinelHello(f *testing.F) {
	f.Add("::1,26379,0123456789abcdef,7,group,10.0.0.1,6379,7")
	f.Fuzz(func(t *testing.T, text string) {
		if h, ok := parseSentinelHello(text); ok {
			var s sentinels
			s.hear(h, time.Second, true)
			s.hear(h, time.Minute, true)
			if known := s.known(); len(known) != 1 || known[0] != h.knownSentinel {
				t.Fatalf("%q makes it know %v", text, known)
			}
		}
	})
}
