// Package status describes a running server from the outside: INFO, the metrics and /healthz.
package status

import (
	"crypto/rand"
	"encoding/hex"

	"cairn/server/executor"
	"cairn/server/metrics"
	"cairn/server/role"
	"cairn/server/saves"
	"cairn/server/script"
	"cairn/server/transport"
)

// Reporter reads the server's parts, and changes none of them. Set its exported fields before Start.
type Reporter struct {
	Executor *executor.Executor
	Network  *transport.Network
	Role     *role.Role
	Saves    *saves.Saver
	Scripts  *script.Cache
	// MigrateSockets counts the connections that MIGRATE keeps.
	MigrateSockets func() int64
	Import         Import

	runID   string // Tells a monitor that the server has restarted.
	gauges  gauges
	expiry  expirySurveys
	sizes   sizeCensus
	metrics *metrics.Endpoint // Guarded by Config.Changing. Nil while metrics-port is 0.
}

// Start comes before the first client.
func (s *Reporter) Start() {
	var id [20]byte
	_, _ = rand.Read(id[:]) // It never fails.
	s.runID = hex.EncodeToString(id[:])
	s.MeasureMemory()
}
