package replication

import (
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"cairn/storage"
)

// Options configures New.
type Options struct {
	// Store must have been opened with NoUpkeep.
	Store *storage.Store
	Log   *slog.Logger
	// ID names the node to its primary and to the Arbiter. If empty, the node makes one up and keeps it.
	ID string
	// Arbiter, if set, puts the node in cluster mode. It then starts Detached, pairs
	// only with nodes in that mode, and feeds replicas only as a primary.
	Arbiter Arbiter
	// UnreadyMembers must be set with an Arbiter. It returns the addresses of the cluster's nodes that hold the storage format back.
	UnreadyMembers func(context.Context) []string
	// Primary is the address that a standalone node follows from the start, or "".
	Primary string
	// FirstStart says that the store was made for this start, so that what it holds may be replaced.
	FirstStart bool
	// Joined, if set, keeps the node from connecting to a primary until it is closed.
	Joined <-chan struct{}
	// NewForeign, if set, is called once for each Follow whose primary proves to be a Redis or a Valkey.
	NewForeign func() Foreign
	// BeforePrimary, if set, may write before clients can, each time that the node becomes a primary.
	BeforePrimary func()
	// OnRole, if set, hears of each call that gives the node a role, but not of New.
	// It must not change the role.
	OnRole func(role Role, primary string)
	Settings
}

// Settings are the options that can change while a node runs.
type Settings struct {
	// AckTimeout is how long an in-sync replica may be silent before it is to leave the set.
	AckTimeout time.Duration
	// Heartbeat is how often a primary asks for an acknowledgement. The default is 100 ms.
	Heartbeat time.Duration
	// Lease is how long the acknowledgement of a heartbeat lets the primary answer alone. See Leased.
	Lease time.Duration
	// LinkTimeout is the silence after which either side closes a link.
	LinkTimeout time.Duration
	// Async keeps a replica out of the in-sync set, and makes a primary wait for none.
	Async bool

	// Format is the storage format to stay at, or to raise to without waiting. 0 raises it once all nodes are ready.
	Format storage.Format

	// MinReplicas with a lag of at most MaxLag are needed for a write. 0 for either is none.
	MinReplicas int
	MaxLag      time.Duration
	// MayGoAlone lets a primary drop its last in-sync replica though a Sentinel watches.
	MayGoAlone bool
	// NeverPromoted says that Sentinel is told not to choose this replica.
	NeverPromoted bool

	// The rest is how a replica reaches its primary, and what it says of itself.

	User, Password string
	// TLS is asked for each link. Nil is plain TCP.
	TLS  func() (*tls.Config, error)
	Host string // "" is the address that the primary sees.
	Port int
}

// Arbiter keeps a primary's in-sync set where those who choose its successor see it.
//
// Calls come one at a time. Each returns nil once the change is certain, also if
// it had been made before, and must fail if epoch is no longer the current one.
// A call that failed may have taken effect. It is repeated, or followed by Remove.
type Arbiter interface {
	Add(ctx context.Context, epoch uint64, replica string) error
	Remove(ctx context.Context, epoch uint64, replica string) error
}
