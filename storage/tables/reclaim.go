package tables

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage/cache"
	"cairn/storage/format"
	"cairn/storage/wal"
)

const (
	// minReclaimBytes is less than is worth a compaction.
	minReclaimBytes = 1 << 20
	// A busy store compacts unasked only for much more.
	minBusyReclaimBytes = 256 << 20
	// maxUnsizedLooks lets deletions that may free only little gather for half a minute.
	maxUnsizedLooks = 6
)

// Reclaimer gets space back that Pebble would keep. Pebble compacts as data is
// written, so it may never reach what a last burst deleted or overwrote.
type Reclaimer struct {
	mu sync.Mutex
	// stale covers, for each tag, the keys replaced or deleted since it was compacted.
	stale [format.TagCount]format.Span
	// staleBytes estimates the space that they hold.
	staleBytes int64
	// freedBefore is Tables.freedBytes as of when staleBytes was 0.
	freedBefore int64

	survey   staleSurvey
	surveyed atomic.Bool // Little has become stale since the last survey began.

	// unmergedReads counts those since the last merge, and unmergedBytes is the size of the checkpoints at the last count.
	unmergedReads, unmergedBytes int64

	lastEnd      wal.Position // Of the log, at the last look.
	unsizedLooks int          // How many looks in a row have found a deletion of unknown size among the dirty records.
	inherited    bool         // It knows of the deletions from before the start.
}

// NoteCheckpoint records what a checkpoint is about to make obsolete.
func (r *Reclaimer) NoteCheckpoint(t *Tables, p *cache.Epoch, records []*cache.Record, drops format.SpanSet) {
	var stale [format.TagCount]format.Span
	staleBytes := p.ReplacedBytes
	for _, record := range records {
		if key := record.Key(); record.ShadowsTables() {
			if stale[key[0]].Start == nil {
				stale[key[0]].Start = key
			}
			stale[key[0]].End = key
		}
	}
	if first, last, found := p.Members.Shadowing(); found {
		stale[format.TagMember] = format.Span{Start: first, End: last}
	}
	if p.Unsized || p.ReplacedBytes > minReclaimBytes {
		r.surveyed.Store(false)
	}
	for i, keys := range drops {
		const sampled = 64
		if stride := max(1, len(drops)/sampled); i%stride == 0 {
			staleBytes += t.DiskBytes(keys) * int64(stride)
		}
		stale[keys.Start[0]] = stale[keys.Start[0]].Union(keys)
	}
	for tag, keys := range stale {
		if keys.Start != nil {
			stale[tag] = format.Span{Start: bytes.Clone(keys.Start), End: format.KeyAfter(keys.End)}
		}
	}
	r.add(staleBytes, stale[:]...)
}

// add takes spans that each have one tag, or are empty.
func (r *Reclaimer) add(staleBytes int64, spans ...format.Span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.staleBytes += staleBytes
	for _, keys := range spans {
		if !keys.IsEmpty() {
			r.stale[keys.Start[0]] = r.stale[keys.Start[0]].Union(keys)
		}
	}
}

// inherit finds the deletions that an earlier run left in the tables, once Pebble has surveyed them.
func (r *Reclaimer) inherit(t *Tables) error {
	if r.inherited || !t.db.Metrics().Table.InitialStatsCollectionComplete {
		return nil
	}
	levels, err := t.shape()
	for _, table := range slices.Concat(levels...) {
		stats, keys := table.TableStats, boundsOf(table)
		if stats.NumDeletions == 0 {
			continue
		}
		r.add(int64(stats.PointDeletionsBytesEstimate + stats.RangeDeletionsBytesEstimate))
		for tag := keys.Start[0]; tag <= min(keys.End[0], format.TagCount-1); tag++ {
			r.add(0, keys.Within(format.TagSpan(tag)))
		}
	}
	r.inherited, r.freedBefore = err == nil, t.freedBytes()
	if r.inherited {
		for _, table := range levels[0] { // The estimates leave out what was deleted from other checkpoints.
			r.add(int64(table.Size))
		}
	}
	return err
}

// Look comes before each Run, with the end of the log and the current epoch, which must not change
// meanwhile. It reports whether a checkpoint should come first, and whether the store is quiet.
func (r *Reclaimer) Look(end wal.Position, dirty *cache.Epoch) (checkpointIsDue, quiet bool) {
	quiet = end-r.lastEnd < minReclaimBytes
	r.lastEnd = end
	r.unsizedLooks++
	if !dirty.Unsized {
		r.unsizedLooks = 0
	}
	checkpointIsDue = len(dirty.Drops) > 0 || r.unsizedLooks >= maxUnsizedLooks || quiet && max(dirty.Bytes, dirty.ReplacedBytes) > minReclaimBytes
	if checkpointIsDue {
		r.unsizedLooks = 0
	}
	return checkpointIsDue, quiet
}

// Run compacts what is worth it. It is meant to be called every few seconds, by one goroutine.
func (r *Reclaimer) Run(ctx context.Context, t *Tables, quiet bool) error {
	if err := r.inherit(t); err != nil {
		return err
	}
	spans := r.takeIfWorthwhile(t, quiet)
	for _, keys := range spans {
		if err := t.Compact(ctx, keys, func() bool { return false }); err != nil {
			r.add(minReclaimBytes, keys)
			return err
		}
	}
	if len(spans) > 0 {
		r.freedBefore = t.freedBytes()
	}
	if err := r.reclaimSurveyed(ctx, t, quiet); err != nil {
		return err
	}
	if r.scansOutweighMerge(t) || quiet && t.depth() > quietDepth {
		r.unmergedReads = 0
		return t.mergeCheckpoints(ctx)
	}
	return nil
}

// scansOutweighMerge reports whether reading unmerged checkpoints has cost scans of members as much as a merge would.
func (r *Reclaimer) scansOutweighMerge(t *Tables) bool {
	// mergedBytesPerRead is how much a merge rewrites in the time that a scan reads one more block.
	const mergedBytesPerRead = 1 << 10
	m := t.db.Metrics()
	if m.Levels[0].TablesSize < r.unmergedBytes { // Pebble has merged them.
		r.unmergedReads = 0
	}
	r.unmergedReads, r.unmergedBytes = r.unmergedReads+t.points.TakeUnmergedReads(), m.Levels[0].TablesSize
	return r.unmergedReads*mergedBytesPerRead > r.unmergedBytes+min(BaseLevelBytes, t.DiskBytes(format.TagSpan(format.TagMember)))
}

// reclaimSurveyed compacts what the estimates have missed.
func (r *Reclaimer) reclaimSurveyed(ctx context.Context, t *Tables, quiet bool) error {
	if len(r.survey.pending) == 0 {
		if !quiet || r.surveyed.Swap(true) {
			return nil
		}
		levels, err := t.shape()
		if err != nil {
			return err
		}
		r.survey.begin(levels)
	}
	spans, err := r.survey.sample(t)
	for _, keys := range spans {
		if err == nil {
			err = t.Compact(ctx, keys, func() bool { return false })
		}
	}
	if err != nil {
		r.surveyed.Store(false)
	}
	return err
}

// takeIfWorthwhile returns the stale spans if a tenth of their space is to be
// gained, or while the store is busy half of it beyond what Pebble has freed by itself.
func (r *Reclaimer) takeIfWorthwhile(t *Tables, quiet bool) []format.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	var spans []format.Span
	var spanBytes int64
	for _, keys := range r.stale {
		if keys.Start != nil {
			spans, spanBytes = append(spans, keys), spanBytes+t.DiskBytes(keys)
		}
	}
	if r.staleBytes < max(minReclaimBytes, spanBytes/10) ||
		!quiet && r.staleBytes-(t.freedBytes()-r.freedBefore) < max(minBusyReclaimBytes, spanBytes/2) {
		return nil
	}
	r.stale, r.staleBytes = [format.TagCount]format.Span{}, 0
	return spans
}
