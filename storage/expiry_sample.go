package storage

import (
	"bytes"
	"context"
	"math/rand/v2"

	"cairn/storage/format"
)

// SampledKey is a key that has an expiry hint, and stands for Weight such keys.
type SampledKey struct {
	Name   []byte
	Weight int64
}

// SampleHints goes through a database's expiry index, and visits a sample of its keys.
// The first few hundred stand for themselves and later ones for ever
// more, so a thousand times the keys take only a few times the visits. Visit may run transactions.
func (s *Store) SampleHints(ctx context.Context, db int, visit func(SampledKey)) error {
	now := s.Now()
	s.mu.Lock()
	namespace := s.catalog.Namespaces[db]
	sampler := hintSampler{rest: format.NamespaceSpan(format.TagHint, namespace)}
	sampler.rest.End = format.AppendHintKey(nil, namespace, format.PlainFiled(0), nil)
	if due := s.catalog.Due(namespace); due != nil {
		// Only tombstones lie before it. But while the sweeper looks ahead, it stands in the future.
		_, at, _ := format.SplitHintKey(due)
		sampler.rest.Start = format.AppendHintKey(nil, namespace, min(at, now), nil)
	}
	s.mu.Unlock()
	sampler.beginRun()
	for !sampler.rest.IsEmpty() && ctx.Err() == nil {
		sample, err := sampler.next(s)
		for _, key := range sample {
			visit(key)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// hintSampler cuts the index into ever longer runs, and takes one hint of each at random.
type hintSampler struct {
	rest format.Span
	// Hints are numbered from 1. The current run has run of them, up to runEnd.
	seen, run, runEnd, chosen int64
}

func (h *hintSampler) beginRun() {
	const exactKeys = 512
	h.run = 1 + h.seen/exactKeys
	h.runEnd, h.chosen = h.seen+h.run, h.seen+1+rand.N(h.run)
}

// next takes a bounded step, so that it keeps neither much memory nor a full sync waiting.
func (h *hintSampler) next(s *Store) (sample []SampledKey, err error) {
	const stepHints, stepBytes = 4096, 256 << 10
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	part, hints, size := h.rest, 0, 0
	h.rest.Start = part.End
	err = s.walkLive(part, nil, stepHints, func(key, _ []byte) bool {
		hints++
		if hints > stepHints || size > stepBytes {
			h.rest.Start = bytes.Clone(key)
			return false
		}
		h.seen++
		if h.seen == h.chosen {
			_, _, name := format.SplitHintKey(key)
			sample, size = append(sample, SampledKey{bytes.Clone(name), h.run}), size+len(name)
		}
		if h.seen == h.runEnd {
			h.beginRun()
		}
		return true
	})
	return sample, err
}
