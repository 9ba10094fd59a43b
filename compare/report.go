package compare

import (
	"fmt"
	"sync"

	"github.com/zeebo/xxh3"
)

// maxRemembered bounds the memory that keeps a key from being reported twice. A scan may list a key more than once.
const maxRemembered = 200_000

// Verdict is what became of something that was not found equal.
type Verdict int

// The verdicts.
const (
	Differs Verdict = iota
	// Unsettled kept changing, or a replica did not catch up with it.
	Unsettled
	// NotCompared could not be read.
	NotCompared
)

func (v Verdict) String() string {
	return [...]string{Differs: "differs", Unsettled: "unsettled", NotCompared: "not compared"}[v]
}

// Finding is a key or a library of functions that was not found equal.
type Finding struct {
	Verdict Verdict
	// Subject is such as `db 0 key "name"`.
	Subject string
	// Detail is the first difference that was met, or what stood in the way.
	Detail string
}

func (f Finding) String() string { return fmt.Sprintf("%s: %s: %s", f.Verdict, f.Subject, f.Detail) }

// Observer hears of a comparison as it goes. Its methods are called one at a time.
type Observer interface {
	// Begin gives the number of keys on both sides together.
	Begin(keys int64)
	// Advance says that so many more of them have had a first look. It also comes with 0, as a sign of life.
	Advance(keys int64)
	Found(Finding)
}

// Summary counts what a comparison met.
type Summary struct {
	// Keys is how many were listed on A and on B.
	Keys [2]int64
	// Findings is indexed by Verdict.
	Findings [3]int64
}

// report is where all workers send their results.
type report struct {
	mu       sync.Mutex
	observer Observer
	summary  Summary
	reported map[uint64]struct{}
}

func newReport(observer Observer) *report {
	return &report{observer: observer, reported: map[uint64]struct{}{}}
}

func (r *report) advance(keys int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.observer.Advance(keys)
}

func (r *report) add(finding Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	subject := xxh3.HashString(finding.Subject)
	if _, isRepeated := r.reported[subject]; isRepeated {
		return
	}
	if len(r.reported) < maxRemembered {
		r.reported[subject] = struct{}{}
	}
	r.summary.Findings[finding.Verdict]++
	r.observer.Found(finding)
}
