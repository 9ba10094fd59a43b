package status

import "sync/atomic"

// Import is how far the import at the server's start has come.
type Import struct {
	DoneBytes, TotalBytes atomic.Int64
	// Keys and Dropped are set at its end.
	Keys, Dropped atomic.Int64
}

// loadingInfo has Redis's fields. Nothing listens while cairn replays its own log, so only an import counts.
func loadingInfo(r *report) {
	loading := r.Executor.Loading.Load()
	r.Number("loading", OneIf(loading))
	r.Number("async_loading", 0)
	if !loading {
		return
	}
	done := r.Import.DoneBytes.Load()
	total := r.Import.TotalBytes.Load() // A pipe has 0.
	percent, secondsLeft := 0.0, int64(1)
	if done > 0 && total >= done {
		percent = 100 * float64(done) / float64(total)
		secondsLeft = int64(r.Executor.Life.Uptime().Seconds() * float64(total-done) / float64(done))
	}
	r.Number("loading_start_time", r.Executor.Life.Started.Unix())
	r.Number("loading_total_bytes", total)
	r.Number("loading_rdb_used_mem", 0) // What the data took in Redis says nothing of cairn.
	r.Number("loading_loaded_bytes", done)
	r.Textf("loading_loaded_perc", "%.2f", percent)
	r.Number("loading_eta_seconds", secondsLeft)
}
