package status

import (
	"strings"

	"cairn/server/metrics"
	"cairn/storage"
)

// damageStatus is "ok", "found" while damage is being dealt with, or "lost".
func damageStatus(damage storage.Damage) string {
	switch {
	case damage.Lost:
		return "lost"
	case len(damage.Files) > 0:
		return "found"
	}
	return "ok"
}

func damageInfo(r *report) {
	damage, scrub := r.Executor.Store.Damage(), r.Executor.Store.ScrubStatus()
	r.Text("damage_status", damageStatus(damage))
	r.Number("damage_found", damage.Found)
	r.Text("damaged_files", strings.Join(damage.Files, ","))
	r.Number("scrub_in_progress", OneIf(scrub.Running))
	r.Number("scrub_last_time", max(0, scrub.LastEnded.Unix()))
	r.Number("scrub_bytes", scrub.Bytes)
}

func (s *Reporter) measureDamage(r metrics.Report) {
	damage, scrub := s.Executor.Store.Damage(), s.Executor.Store.ScrubStatus()
	r.Value("damage_found_total", "Damaged files found, also those that were mended.", float64(damage.Found))
	r.Value("damaged_files", "Files whose damage has yet to be dealt with, or has cost data.", float64(len(damage.Files)))
	r.Value("data_lost", "1 while this node lacks data that it should have.", float64(OneIf(damage.Lost)))
	r.Value("scrub_last_timestamp_seconds", "When all stored data was last checked, or 0.", float64(max(0, scrub.LastEnded.Unix())))
	r.Value("scrub_bytes_total", "Bytes that scrubs have read.", float64(scrub.Bytes))
}
