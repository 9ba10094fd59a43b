package stats

import (
	"maps"
	"slices"
	"sync"
	"time"

	"cairn/conf"
)

const maxLatencySamples = 160

// LatencyMonitor holds the delays that reached latency-monitor-threshold.
type LatencyMonitor struct {
	mu     sync.Mutex
	events map[string]LatencyEvent
}

// LatencyEvent is the delays of one kind.
type LatencyEvent struct {
	Samples []LatencySample // The longest of each second, oldest first.
	Longest int64
}

// LatencySample is one delay.
type LatencySample struct{ UnixTime, Milliseconds int64 }

func entersLatencyMonitor(config *conf.Config, elapsed time.Duration) bool {
	return config.LatencyMilliseconds > 0 && elapsed.Milliseconds() >= config.LatencyMilliseconds
}

// Note passes over a delay below the threshold.
func (m *LatencyMonitor) Note(name string, elapsed time.Duration, config *conf.Config) {
	if !entersLatencyMonitor(config, elapsed) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.events == nil {
		m.events = map[string]LatencyEvent{}
	}
	event, sample := m.events[name], LatencySample{time.Now().Unix(), elapsed.Milliseconds()}
	kept := event.Samples
	if last := len(kept) - 1; last >= 0 && kept[last].UnixTime == sample.UnixTime {
		sample.Milliseconds, kept = max(sample.Milliseconds, kept[last].Milliseconds), kept[:last]
	}
	kept = kept[max(0, len(kept)+1-maxLatencySamples):]
	// The samples are copied, since readers use them without the lock.
	m.events[name] = LatencyEvent{append(slices.Clip(kept), sample), max(event.Longest, sample.Milliseconds)}
}

// Events returns all that have samples, by name.
func (m *LatencyMonitor) Events() map[string]LatencyEvent {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.events)
}

// Forget drops the named events, or without names all, and returns how many there were.
func (m *LatencyMonitor) Forget(names ...string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.events)
	maps.DeleteFunc(m.events, func(name string, _ LatencyEvent) bool { return len(names) == 0 || slices.Contains(names, name) })
	return before - len(m.events)
}

// Summary is in milliseconds, and covers the samples that are kept.
func (e LatencyEvent) Summary() (low, mean, high int64) {
	low = e.Longest
	for _, sample := range e.Samples {
		low, mean, high = min(low, sample.Milliseconds), mean+sample.Milliseconds, max(high, sample.Milliseconds)
	}
	return low, mean / int64(len(e.Samples)), high
}
