package allowance

import "testing"

func isGranted(granted <-chan struct{}) bool {
	select {
	case <-granted:
		return true
	default:
		return granted == nil
	}
}

func TestTheOldestClaimThatWaitsGetsTheOverdraft(t *testing.T) {
	const limit = 100
	var a Allowance
	var older, huge, newer, modest Claim
	if a.Ask(&older, 10, limit) != nil || a.Ask(&huge, 5*limit, limit) != nil {
		t.Fatal("a claim waits for nobody")
	}
	newerTurn, olderTurn := a.Ask(&newer, 2*limit, limit), a.Ask(&older, 2*limit, limit)
	if isGranted(newerTurn) || isGranted(olderTurn) || a.Ask(&modest, 20, limit) != nil {
		t.Fatal("only what fits may pass an overdraft")
	}
	a.Release(&huge)
	if !isGranted(olderTurn) || isGranted(newerTurn) {
		t.Fatal("the older claim is not next")
	}
	a.Release(&newer) // It gives up.
	a.Release(&older)
	a.Release(&modest)
	if a.ClaimedBytes() != 0 || len(a.waiting) > 0 {
		t.Errorf("%d bytes and %d claims are left", a.ClaimedBytes(), len(a.waiting))
	}
}
