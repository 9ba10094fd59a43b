package server

import (
	"slices"
	"sync"
	"time"

	"cairn/conf"
)

const maxLatencySamples = 160

// latencyMonitor holds the delays that reached latency-monitor-threshold.
type latencyMonitor struct {
	mu     sync.Mutex
	events map[string]latencyEvent
}

type latencyEvent struct {
	samples []latencySample // The longest of each second, oldest first.
	longest int64
}

type latencySample struct{ unixTime, milliseconds int64 }

func entersLatencyMonitor(config *conf.Config, elapsed time.Duration) bool {
	return config.LatencyMilliseconds > 0 && elapsed.Milliseconds() >= config.LatencyMilliseconds
}

func (s *Server) noteLatency(name string, elapsed time.Duration) {
	if !entersLatencyMonitor(s.config.Load(), elapsed) {
		return
	}
	m := &s.operations.latency
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.events == nil {
		m.events = map[string]latencyEvent{}
	}
	event, sample := m.events[name], latencySample{time.Now().Unix(), elapsed.Milliseconds()}
	kept := event.samples
	if last := len(kept) - 1; last >= 0 && kept[last].unixTime == sample.unixTime {
		sample.milliseconds, kept = max(sample.milliseconds, kept[last].milliseconds), kept[:last]
	}
	kept = kept[max(0, len(kept)+1-maxLatencySamples):]
	// The samples are copied, since readers use them without the lock.
	m.events[name] = latencyEvent{append(slices.Clip(kept), sample), max(event.longest, sample.milliseconds)}
}

func (e latencyEvent) summary() (low, mean, high int64) {
	low = e.longest
	for _, sample := range e.samples {
		low, mean, high = min(low, sample.milliseconds), mean+sample.milliseconds, max(high, sample.milliseconds)
	}
	return low, mean / int64(len(e.samples)), high
}
