package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"cairn/backup"
)

// minProgressBytes keeps a bar from flashing up for each small step.
const minProgressBytes = 4 << 20

// backupReport prints what a backup or a restore does. A failure to print does not stop the job.
type backupReport struct {
	command *cobra.Command
	// quietFor is how long log steps are gathered into one line.
	quietFor time.Duration
	printed  time.Time
	gathered backup.Step
}

func (r *backupReport) Begin(label string, total int64) (advance func(bytes int64), end func()) {
	if total < minProgressBytes {
		return func(int64) {}, func() {}
	}
	p := newProgress(r.command.ErrOrStderr(), label, total, inBytes)
	return p.add, p.finish
}

func (r *backupReport) Published(step backup.Step) {
	if step.IsBase() {
		r.flush()
		r.say("step %d: base at %s: read %s, reused %s, stored %s",
			step.Chain.Last, step.Chain.Start.Time, byteSize(step.Bytes), byteSize(step.ReusedBytes), byteSize(step.StoredBytes))
		return
	}
	step.Bytes += r.gathered.Bytes
	step.StoredBytes += r.gathered.StoredBytes
	if r.gathered = step; time.Since(r.printed) >= r.quietFor {
		r.flush()
	}
}

func (r *backupReport) flush() {
	if step := r.gathered; step.Chain.Last != 0 {
		r.say("step %d: log up to %s: read %s, stored %s", step.Chain.Last, step.Chain.Moment(), byteSize(step.Bytes), byteSize(step.StoredBytes))
		r.gathered, r.printed = backup.Step{}, time.Now()
	}
}

func (r *backupReport) Warn(message string) {
	r.flush()
	r.command.PrintErrln("warning:", message)
}

func (r *backupReport) say(format string, args ...any) {
	_, _ = fmt.Fprintf(r.command.OutOrStdout(), format+"\n", args...)
}

func byteSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
