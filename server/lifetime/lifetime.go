// Package lifetime tells a server's parts when it started and when it is stopping,
// and keeps count of the goroutines that must end before its data is closed.
package lifetime

import (
	"context"
	"sync"
	"time"
)

// Lifetime is one run of a server.
type Lifetime struct {
	Started time.Time
	// Stopping ends when Stop is called.
	Stopping context.Context
	Stop     context.CancelFunc
	// Tasks are waited for before the store is closed.
	Tasks sync.WaitGroup
	// Stopped is closed once the data directory is free.
	Stopped chan struct{}
}

// Begin starts a lifetime now.
func Begin() *Lifetime {
	l := &Lifetime{Started: time.Now(), Stopped: make(chan struct{})}
	l.Stopping, l.Stop = context.WithCancel(context.Background())
	return l
}

// Uptime is the server's monotonic clock.
func (l *Lifetime) Uptime() time.Duration { return time.Since(l.Started) }
