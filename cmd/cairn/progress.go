package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progressUnit is what a job counts.
type progressUnit string

const (
	inBytes progressUnit = "bytes"
	inKeys  progressUnit = "keys"
)

const progressLineInterval = 5 * time.Second

// progress reports on a long job: with a bar on a terminal, and elsewhere with a
// line every few seconds. One goroutine at a time may use it.
type progress struct {
	out         io.Writer
	job         string
	unit        progressUnit
	done, total int64
	bar         *progressbar.ProgressBar
	nextLine    time.Time
}

// newProgress takes a total of 0 for one that is not known. Call finish afterwards.
func newProgress(out io.Writer, job string, total int64, unit progressUnit) *progress {
	p := &progress{out: out, job: job, unit: unit, total: total, nextLine: time.Now().Add(progressLineInterval)}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if total == 0 {
			total = -1
		}
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(job),
			progressbar.OptionShowBytes(unit == inBytes), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return p
}

// add counts work that was done. A report that cannot be written does not stop the job.
func (p *progress) add(n int64) {
	p.done += n
	if p.bar != nil {
		_ = p.bar.Add64(n)
		return
	}
	if time.Until(p.nextLine) > 0 {
		return
	}
	p.nextLine = time.Now().Add(progressLineInterval)
	if p.total > 0 {
		_, _ = fmt.Fprintf(p.out, "%s: %d of %d %s (%d%%)\n", p.job, p.done, p.total, p.unit, 100*p.done/p.total)
	} else {
		_, _ = fmt.Fprintf(p.out, "%s: %d %s\n", p.job, p.done, p.unit)
	}
}

// finish takes the bar away.
func (p *progress) finish() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}

// lateProgress is a progress whose total is known only once the job has begun.
type lateProgress struct {
	out   io.Writer
	job   string
	unit  progressUnit
	begun *progress
}

// reach takes all that has been done so far.
func (p *lateProgress) reach(done, total int64) {
	if p.begun == nil {
		p.begun = newProgress(p.out, p.job, total, p.unit)
	}
	p.begun.add(done - p.begun.done)
}

func (p *lateProgress) finish() {
	if p.begun != nil {
		p.begun.finish()
	}
}
