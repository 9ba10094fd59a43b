package status

import (
	"sync"
	"time"
)

// gauges are the figures of INFO that come from sampling, once a second.
type gauges struct {
	mu sync.Mutex
	GaugeValues
	sampled                     time.Duration
	commands, bytesIn, bytesOut int64 // The counters then.
}

type GaugeValues struct {
	commandRate, inputRate, outputRate float64 // Per second.
	StartupMemory, PeakMemory          int64
	peakTime                           time.Time
}

// SampleGauges is called once a second.
func (s *Reporter) SampleGauges() {
	s.MeasureMemory()
	g := &s.gauges
	g.mu.Lock()
	defer g.mu.Unlock()
	now := s.Executor.Life.Uptime()
	rate := func(previous *int64, current int64) float64 {
		growth := max(0, current-*previous) // CONFIG RESETSTAT sets a counter back.
		*previous = current
		return float64(growth) / (now - g.sampled).Seconds()
	}
	g.commandRate = rate(&g.commands, s.Executor.Stats.TotalCalls())
	g.inputRate, g.outputRate = rate(&g.bytesIn, s.Network.BytesIn.Load()), rate(&g.bytesOut, s.Network.BytesOut.Load())
	g.sampled = now
}

// Gauges returns them as of the last sample.
func (s *Reporter) Gauges() GaugeValues {
	s.gauges.mu.Lock()
	defer s.gauges.mu.Unlock()
	return s.gauges.GaugeValues
}

// MeasureMemory also keeps the peak. Where the system does not tell, both figures are Go's.
func (s *Reporter) MeasureMemory() (used, resident int64) {
	resident, used, err := residentBytes()
	if err != nil {
		used = runtimeBytes()
		resident = used
	}
	g := &s.gauges
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.StartupMemory == 0 {
		g.StartupMemory = used
	}
	if used > g.PeakMemory {
		g.PeakMemory, g.peakTime = used, time.Now()
	}
	return used, resident
}

// ClientMemory is what the connections' buffers hold.
type ClientMemory struct{ Total, largestInput, largestOutput int64 }

// MeasureClients sums over all of them.
func (s *Reporter) MeasureClients() (m ClientMemory) {
	for _, c := range s.Executor.Sessions.All() {
		held, unsent := c.Published().HeldBytes(), c.Conn.UnsentBytes()
		m = ClientMemory{m.Total + held + unsent, max(m.largestInput, held), max(m.largestOutput, unsent)}
	}
	return m
}
