package commands

import (
	"testing"

	"cairn/tests/harness"
)

func TestActiveExpiryCountsOnlyWhatNoCommandMet(t *testing.T) {
	t.Parallel()
	cairn, clock := fieldClock(t)
	c := cairn.Connect()
	harness.AttemptAll(c, "DEBUG SET-ACTIVE-EXPIRE 0", "SET met v PX 1000", "SET swept v PX 1000")
	addBriefFields(c, "h", 3)
	clock.Add(1001)
	harness.AttemptAll(c, "GET met", "HGET h f0", "DEBUG SET-ACTIVE-EXPIRE 1")
	for field, want := range map[string]string{"expired_keys": "2", "expired_keys_active": "1", "expired_subkeys": "3", "expired_subkeys_active": "2"} {
		harness.AwaitInfo(t, c, field, want)
	}
}

func TestDebugAllowsAccessToWhatHasExpired(t *testing.T) {
	t.Parallel()
	cairn, clock := fieldClock(t)
	c := cairn.Connect()
	harness.AttemptAll(c, "DEBUG SET-ALLOW-ACCESS-EXPIRED 1", "SET k v PX 1000")
	clock.Add(1001)
	c.Expect(`"v"`, "GET", "k")
	c.Must("DEBUG", "SET-ALLOW-ACCESS-EXPIRED", "0")
	c.Expect("0", "EXISTS", "k")
}

func TestDebugReloadKeepsValuesAndDeadlines(t *testing.T) {
	t.Parallel()
	cairn, _ := fieldClock(t)
	c := cairn.Connect()
	addBriefFields(c, "h", 3)
	c.Expect("+OK", "DEBUG", "RELOAD")
	harness.ExpectInfo(t, c, "cache_records", "0")
	c.Expect("[1000]", "HPTTL", "h", "FIELDS", "1", "f2")
}

func TestARefusedHsetexDeletesTheExpiredFieldsThatItMet(t *testing.T) {
	t.Parallel()
	cairn, clock := fieldClock(t)
	c := cairn.Connect()
	c.Must("DEBUG", "SET-ACTIVE-EXPIRE", "0")
	addBriefFields(c, "all", 1)
	addBriefFields(c, "some", 2)
	c.Must("HSET", "some", "kept", "v")
	clock.Add(1001)
	c.Expect("0", "HSETEX", "all", "FXX", "FIELDS", "1", "f0", "v")
	c.Expect("0", "EXISTS", "all")
	c.Expect("0", "HSETEX", "some", "FNX", "FIELDS", "3", "f0", "v", "kept", "v", "f1", "v")
	c.Expect("2", "HLEN", "some")
}
