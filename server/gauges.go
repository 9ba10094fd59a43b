package server

import (
	"sync"
	"time"
)

// gauges are the figures of INFO that come from sampling, once a second.
type gauges struct {
	mu sync.Mutex
	gaugeValues
	sampled                     time.Duration
	commands, bytesIn, bytesOut int64 // The counters then.
}

type gaugeValues struct {
	commandRate, inputRate, outputRate float64 // Per second.
	startupMemory, peakMemory          int64
	peakTime                           time.Time
}

func (s *Server) sampleGauges() {
	s.measureMemory()
	g := &s.operations.gauges
	g.mu.Lock()
	defer g.mu.Unlock()
	now := s.uptime()
	rate := func(previous *int64, current int64) float64 {
		growth := max(0, current-*previous) // CONFIG RESETSTAT sets a counter back.
		*previous = current
		return float64(growth) / (now - g.sampled).Seconds()
	}
	g.commandRate = rate(&g.commands, s.stats.totalCalls())
	g.inputRate, g.outputRate = rate(&g.bytesIn, s.stats.bytesIn.Load()), rate(&g.bytesOut, s.stats.bytesOut.Load())
	g.sampled = now
}

func (g *gauges) values() gaugeValues {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.gaugeValues
}

// measureMemory also keeps the peak. Where the system does not tell, both figures are Go's.
func (s *Server) measureMemory() (used, resident int64) {
	resident, used, err := residentBytes()
	if err != nil {
		used = runtimeBytes()
		resident = used
	}
	g := &s.operations.gauges
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.startupMemory == 0 {
		g.startupMemory = used
	}
	if used > g.peakMemory {
		g.peakMemory, g.peakTime = used, time.Now()
	}
	return used, resident
}

// clientMemory is what the connections' buffers hold.
type clientMemory struct{ total, largestInput, largestOutput int64 }

func (s *Server) measureClients() (m clientMemory) {
	for _, c := range s.clients.all() {
		held, unsent := c.lastPublished().heldBytes(), c.outbox.unsentBytes()
		m = clientMemory{m.total + held + unsent, max(m.largestInput, held), max(m.largestOutput, unsent)}
	}
	return m
}
