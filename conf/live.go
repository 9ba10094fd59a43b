package conf

import (
	"sync"
	"sync/atomic"
)

// Live holds the settings of a running server. Readers call Load, which never waits.
// Whoever derives new settings from the current ones holds Changing until it has stored them.
type Live struct {
	atomic.Pointer[Config]
	Changing sync.Mutex
}

// NewLive begins with config.
func NewLive(config *Config) *Live {
	live := new(Live)
	live.Store(config)
	return live
}
