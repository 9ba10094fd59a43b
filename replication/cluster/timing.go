package cluster

import (
	"context"
	"time"
)

const (
	minNodeTimeout     = 500 * time.Millisecond
	minElectionTimeout = 400 * time.Millisecond
	maxElectionTimeout = 4 * time.Second
	// electionAllowance is how much longer than the node timeout the voters may take to replace their leader.
	electionAllowance = 3 * time.Second
	// commandTimeout bounds a command that changes the map.
	commandTimeout = 10 * time.Second
	retryPause     = 25 * time.Millisecond
	// MaxLease bounds the lease that a replica grants, so a restarted one knows how long to wait.
	MaxLease = 2 * time.Second
	// clockMargin allows for two clocks whose rates differ by a hundredth.
	clockMargin = MaxLease / 100
)

// timing is what follows from cluster-node-timeout.
type timing struct {
	node     time.Duration // Of silence, after which a node has failed.
	report   time.Duration // Between a node's reports to the leader.
	patience time.Duration // With a call that should be answered at once.
	election time.Duration // Raft's, and its leader's lease. A round trip on the bus may take about half of it.
	vacancy  time.Duration // How long the voters may take to replace their leader.
}

// NodeTimeout returns the value that a setting of cluster-node-timeout acts as.
func NodeTimeout(millis int64) time.Duration {
	return max(minNodeTimeout, time.Duration(min(millis, (24*time.Hour).Milliseconds()))*time.Millisecond)
}

func (n *Node) timing() timing {
	node := n.settings.Load().NodeTimeout
	election := min(max(min(node/4, time.Second), node/8, minElectionTimeout), maxElectionTimeout)
	return timing{
		node: node, report: min(node/5, time.Second), patience: min(max(node/3, 300*time.Millisecond), max(2*time.Second, election)),
		election: election, vacancy: max(3*election, electionAllowance),
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// commandContext also ends when the node stops.
func (n *Node) commandContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(n.ctx, max(commandTimeout, 2*n.timing().vacancy))
}
