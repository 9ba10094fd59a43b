package status

import (
	"strconv"
	"sync"
	"time"

	"cairn/storage"
	"cairn/types/hash"
)

const (
	// surveyPatience is how long INFO waits for new estimates, before it gives the old ones.
	surveyPatience = 20 * time.Millisecond
	// A survey of over cheapSurveyKeys is followed by surveyRest times as long without one.
	cheapSurveyKeys, surveyRest = 512, 200
	// slowSurveyRest is the same for a smaller one that outlasted surveyPatience.
	slowSurveyRest = 10
)

// expirySurveys estimates what only a look at the keys can tell. It works only when INFO asks.
type expirySurveys struct {
	mu      sync.Mutex
	latest  map[int]expirySurvey // By database.
	running chan struct{}        // It closes when the surveys under way end. Nil if there are none.
}

type expirySurvey struct {
	counts     storage.Counts
	lastChange storage.Position
	restUntil  time.Time

	at                    int64 // Unix milliseconds.
	hinted, timed, hashes int64 // Keys with an expiry hint, with a deadline, and with fields that expire.
	totalTTL              float64
}

func keyspaceInfo(r *report) {
	s, databases := r.Reporter, r.storeStats().Databases
	v := &s.expiry
	if done := s.beginSurveys(databases); done != nil {
		select {
		case <-done:
		case <-time.After(surveyPatience):
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for db, counts := range databases {
		if counts.Keys == 0 {
			delete(v.latest, db)
			continue
		}
		survey := v.latest[db]
		var ttl int64
		if counts.Expiring > 0 && survey.timed > 0 {
			ttl = int64(min(survey.totalTTL/float64(survey.timed), 1<<62))
		}
		if survey.lastChange == s.Executor.Store.LastChange() { // With writes, new keys are taken to make up for the time.
			ttl = max(0, ttl-(s.Executor.Store.Now()-survey.at))
		}
		r.Textf("db"+strconv.Itoa(db), "keys=%d,expires=%d,avg_ttl=%d,subexpiry=%d", counts.Keys, counts.Expiring, ttl, min(survey.hashes, counts.Keys))
	}
}

// beginSurveys returns a channel that closes when they end, or nil if it began none.
func (s *Reporter) beginSurveys(databases []storage.Counts) <-chan struct{} {
	v := &s.expiry
	v.mu.Lock()
	defer v.mu.Unlock()
	var due []int
	for db, counts := range databases {
		if last, known := v.latest[db]; counts.Keys > 0 && (!known || last.isOutdated(counts, s.Executor.Store.LastChange())) {
			due = append(due, db)
		}
	}
	if len(due) == 0 || v.running != nil {
		return nil
	}
	if v.running = make(chan struct{}); v.latest == nil {
		v.latest = map[int]expirySurvey{}
	}
	s.Executor.Life.Tasks.Go(func() {
		for _, db := range due {
			survey := s.surveyExpiry(db, databases[db])
			v.mu.Lock()
			v.latest[db] = survey
			v.mu.Unlock()
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		close(v.running)
		v.running = nil
	})
	return v.running
}

// isOutdated cuts the rest short for a database that has become quite another.
func (e expirySurvey) isOutdated(now storage.Counts, lastChange storage.Position) bool {
	far := func(a, b int64) bool { return max(a, b) > 2*min(a, b) }
	return lastChange != e.lastChange && time.Now().After(e.restUntil) || far(now.Keys, e.counts.Keys) || far(now.Expiring, e.counts.Expiring)
}

func (s *Reporter) surveyExpiry(db int, counts storage.Counts) expirySurvey {
	began, tx := time.Now(), s.Executor.Store.NewTx()
	tx.SuspendExpiry() // A survey deletes nothing.
	survey := expirySurvey{counts: counts, lastChange: s.Executor.Store.LastChange(), at: s.Executor.Store.Now()}
	// What cannot be read, as for damage, is left out of the estimates.
	_ = s.Executor.Store.SampleHints(s.Executor.Life.Stopping, db, func(sampled storage.SampledKey) {
		survey.hinted += sampled.Weight
		_ = tx.Run(storage.Read, db, [][]byte{sampled.Name}, func() error {
			if ttl := tx.Key(sampled.Name).Deadline() - survey.at; ttl > 0 {
				survey.timed, survey.totalTTL = survey.timed+sampled.Weight, survey.totalTTL+float64(ttl)*float64(sampled.Weight)
			}
			if hash, err := hash.Open(tx, sampled.Name); err == nil && hash.HasDeadlines() {
				survey.hashes += sampled.Weight
			}
			return nil
		})
	})
	if took := time.Since(began); survey.hinted > cheapSurveyKeys {
		survey.restUntil = time.Now().Add(surveyRest * took)
	} else if took > surveyPatience { // It crossed deleted hints, or only waited for a key.
		survey.restUntil = time.Now().Add(slowSurveyRest * took)
	}
	return survey
}
