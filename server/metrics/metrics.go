// Package metrics serves /metrics in Prometheus's formats, and /healthz.
package metrics

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
)

const (
	timeLimit = 10 * time.Second
	// maxConnections on each address keeps scrapers from using up the clients' file descriptors.
	maxConnections = 32
)

// Source is the server that is reported on.
type Source struct {
	Measure func(Report)
	// Illness returns why the server cannot serve as it should, in words that anyone may read, or "".
	Illness func() string
}

// Report takes the values of one scrape. Names get the prefix cairn_.
type Report struct{ metrics chan<- prometheus.Metric }

// Label tells apart the values of one name. Its value must never be a user's text.
type Label struct{ Name, Value string }

func describe(name, help string, labels []Label) *prometheus.Desc {
	constant := prometheus.Labels{}
	for _, label := range labels {
		constant[label.Name] = label.Value
	}
	return prometheus.NewDesc("cairn_"+name, help, nil, constant)
}

// Value reports a counter if name ends in _total, and otherwise a gauge.
func (r Report) Value(name, help string, value float64, labels ...Label) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	r.metrics <- prometheus.MustNewConstMetric(describe(name, help, labels), kind, value)
}

// Histogram reports how many observations lay at or below each bound.
func (r Report) Histogram(name, help string, count uint64, sum float64, buckets map[float64]uint64, labels ...Label) {
	r.metrics <- prometheus.MustNewConstHistogram(describe(name, help, labels), count, sum, buckets)
}

// collector describes nothing beforehand, since its labels come and go.
type collector func(Report)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) { c(Report{metrics}) }

// Endpoint is a running HTTP server.
type Endpoint struct {
	server  *http.Server
	serving sync.WaitGroup

	mu     sync.RWMutex // Held for reading by a scrape, which may outlive its connection.
	closed bool
}

// Serve takes over the listeners.
func Serve(listeners []net.Listener, source Source, log *slog.Logger) *Endpoint {
	e, registry := &Endpoint{}, prometheus.NewRegistry()
	measure := collector(func(r Report) {
		e.mu.RLock()
		defer e.mu.RUnlock()
		if !e.closed {
			source.Measure(r)
		}
	})
	registry.MustRegister(measure, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: errorLog, MaxRequestsInFlight: 4, Timeout: timeLimit / 2}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if illness := source.Illness(); illness != "" {
			http.Error(w, illness, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // A prober that has left needs no answer.
	})
	e.server = &http.Server{
		Handler: routes, ErrorLog: errorLog, MaxHeaderBytes: 16 << 10,
		ReadTimeout: timeLimit, WriteTimeout: timeLimit, IdleTimeout: timeLimit,
	}
	for _, listener := range listeners {
		log.Info("serving metrics", "address", listener.Addr().String())
		e.serving.Go(func() { _ = e.server.Serve(netutil.LimitListener(listener, maxConnections)) }) // It ends with Close.
	}
	return e
}

// Close frees the addresses and drops the connections. It does nothing on nil.
func (e *Endpoint) Close() {
	if e != nil {
		_ = e.server.Close() // Only the listeners' own loops care.
		e.serving.Wait()
		e.mu.Lock()
		defer e.mu.Unlock()
		e.closed = true
	}
}
