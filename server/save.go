package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/dump"
	"cairn/safefile"
	"cairn/storage"
)

const (
	zstdSuffix = ".zst"
	// cairnVersionField is the auxiliary field that marks a snapshot as cairn's.
	cairnVersionField = "cairn-ver"
	// saveRetryDelay keeps the rules from starting one failing save after another.
	saveRetryDelay = 5 * time.Second

	errSaveInProgress replyError = "ERR Background save already in progress"
)

// saves is the server's snapshots, of which one is written at a time.
type saves struct {
	imported  Imported // At the start.
	source    string   // The path of the snapshot that it came from, or "".
	own       ownSnapshots
	rewriting atomic.Bool
	// atStop asks for the snapshot to hold every write once the server has stopped.
	atStop atomic.Bool

	mu                  sync.Mutex
	running             *saveJob
	lastSave            time.Time // Zero until one has succeeded.
	lastEnd             time.Time
	lastTook            time.Duration
	lastErr             error
	rewriteErr          error
	count, failedInARow int64
	savedChanges        int64            // What stats.changes was at the last save's moment.
	savedPosition       storage.Position // Where the log ended before that moment.
}

type saveJob struct {
	ctx    context.Context
	cancel context.CancelFunc
	ended  chan struct{}
	began  time.Time
	keys   atomic.Int64 // Written so far.
	total  atomic.Int64

	config   *conf.Config
	snapshot *storage.Snapshot
	changes  int64
	position storage.Position
}

// beginSave fixes the moment of a snapshot. finishSave must follow.
func (s *Server) beginSave(ctx context.Context) (*saveJob, error) {
	job := &saveJob{began: time.Now(), ended: make(chan struct{})}
	s.saves.mu.Lock()
	if s.saves.running != nil {
		s.saves.mu.Unlock()
		return nil, errSaveInProgress
	}
	job.ctx, job.cancel = context.WithCancel(ctx)
	s.saves.running = job
	s.saves.mu.Unlock()

	job.config = s.config.Load()
	_, err := s.saves.own.find(snapshotPath(job.config))
	if err == nil {
		err = s.store.OutlastDamage(job.ctx, func() error { return s.fixMoment(job) })
	}
	if err != nil {
		s.endSave(job, err)
		return nil, err
	}
	return job, nil
}

func (s *Server) fixMoment(job *saveJob) (err error) {
	job.changes, job.position = s.stats.changes.Load(), s.store.Stats().LogEnd
	if job.snapshot, err = s.store.Snapshot(); err != nil {
		return err
	}
	var total int64
	for db := range job.snapshot.Databases() {
		total += job.snapshot.Count(db).Keys
	}
	job.total.Store(total)
	return nil
}

// finishSave starts again at a later moment if it meets damage, once that has been dealt with.
func (s *Server) finishSave(job *saveJob) error {
	err := s.store.OutlastDamage(job.ctx, func() error {
		if job.snapshot == nil {
			if err := s.fixMoment(job); err != nil {
				return err
			}
		}
		err := cmp.Or(s.writeSnapshot(job), job.snapshot.Close())
		job.snapshot = nil
		return err
	})
	s.endSave(job, err)
	return err
}

func (s *Server) writeSnapshot(job *saveJob) error {
	options := saveOptions(job.ctx, job.config.Snapshots.Compression, &job.keys)
	return s.saves.own.publish(job.ctx, snapshotPath(job.config), job.snapshot.HasLosses(), func(out io.Writer) error {
		if _, err := dump.Save(out, job.snapshot, options); err != nil {
			return err
		}
		return s.logLeftOut(job.snapshot)
	})
}

func (s *Server) logLeftOut(snapshot *storage.Snapshot) error {
	if !snapshot.HasLosses() {
		return nil
	}
	const maxLines = 100
	errEnough, lines := errors.New("enough lines"), 0
	err := dump.LeftOut(snapshot, func(line string) error {
		if lines++; lines > maxLines {
			return errEnough
		}
		s.log.Warn("a snapshot leaves out damaged data", "what", line)
		return nil
	})
	if errors.Is(err, errEnough) {
		s.log.Warn("a snapshot leaves out more damaged data than is listed here")
		return nil
	}
	return err
}

func snapshotPath(config *conf.Config) string {
	if config.Snapshots.Compression == "zstd" {
		return config.Path(config.Snapshots.Filename + zstdSuffix)
	}
	return config.Path(config.Snapshots.Filename)
}

func saveOptions(ctx context.Context, compression string, keys *atomic.Int64) dump.SaveOptions {
	return dump.SaveOptions{
		Compression: map[string]dump.Compression{"yes": dump.LZF, "no": dump.Uncompressed, "zstd": dump.Zstd}[compression],
		Aux:         [][2]string{{"redis-ver", redisVersion}, {cairnVersionField, Version}},
		Progress: func(done int64) error {
			keys.Store(done)
			return ctx.Err()
		},
	}
}

func (s *Server) endSave(job *saveJob, err error) {
	v, path := &s.saves, snapshotPath(job.config)
	v.mu.Lock()
	defer v.mu.Unlock()
	defer close(job.ended)
	job.cancel()
	v.running, v.lastEnd, v.lastTook = nil, time.Now(), time.Since(job.began)
	switch {
	case errors.Is(err, context.Canceled):
		s.log.Info("a snapshot was cancelled", "file", path)
	case err != nil:
		v.lastErr, v.failedInARow = err, v.failedInARow+1
		s.log.Warn("saving a snapshot failed", "file", path, "error", err)
	default:
		v.lastErr, v.failedInARow, v.count = nil, 0, v.count+1
		v.lastSave, v.savedChanges, v.savedPosition = v.lastEnd, job.changes, job.position
		s.log.Info("saved a snapshot", "file", path, "keys", job.keys.Load(), "took", v.lastTook.Round(time.Millisecond))
	}
}

func (s *Server) save(ctx context.Context) error {
	job, err := s.beginSave(ctx)
	if err != nil {
		return err
	}
	return s.finishSave(job)
}

func (s *Server) saveInBackground() error {
	job, err := s.beginSave(s.stopping)
	if err == nil {
		s.tasks.Go(func() { _ = s.finishSave(job) }) // The log and INFO tell of a failure.
	}
	return err
}

func (s *Server) runningSave() *saveJob {
	s.saves.mu.Lock()
	defer s.saves.mu.Unlock()
	return s.saves.running
}

// lastSaveTime is the start's until there has been a save, as in Redis. It needs saves.mu.
func (s *Server) lastSaveTime() time.Time { return cmp.Or(s.saves.lastSave, s.started) }

// saveIfDue follows the setting save.
func (s *Server) saveIfDue() {
	v := &s.saves
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running != nil || v.lastErr != nil && time.Since(v.lastEnd) < saveRetryDelay {
		return
	}
	for seconds, changes := range s.config.Load().Snapshots.EachRule() {
		if s.stats.changes.Load()-v.savedChanges >= changes && int64(time.Since(s.lastSaveTime())/time.Second) >= seconds {
			s.tasks.Go(func() { _ = s.save(s.stopping) }) // The log and INFO tell of a failure.
			return
		}
	}
}

// saveBeforeStop is for SHUTDOWN SAVE. It runs while the server can still go on
// after a failure, so saveAfterStop adds what others write meanwhile.
func (s *Server) saveBeforeStop() error {
	for {
		if job := s.runningSave(); job != nil {
			job.cancel()
			<-job.ended
		}
		if err := s.save(s.stopping); !errors.Is(err, errSaveInProgress) {
			s.saves.atStop.Store(err == nil)
			return err
		}
	}
}

// saveAfterStop runs when nothing else does.
func (s *Server) saveAfterStop() error {
	if !s.saves.atStop.Load() || s.store.Stats().LogEnd == s.saves.savedPosition {
		return nil
	}
	return s.save(context.Background())
}

// removeUnfinishedSaves needs the lock of the data directory.
func (s *Server) removeUnfinishedSaves(config *conf.Config) {
	if config.Snapshots.Filename == "" {
		return
	}
	for _, suffix := range []string{"", zstdSuffix} {
		if err := safefile.RemoveUnpublished(config.Path(config.Snapshots.Filename + suffix)); err != nil {
			s.log.Warn("removing an unfinished snapshot failed", "error", err)
		}
	}
}

// rewriteInBackground does for cairn's log what a rewrite does for Redis's AOF.
func (s *Server) rewriteInBackground() error {
	if s.saves.rewriting.Swap(true) {
		return errRewriteInProgress
	}
	s.tasks.Go(func() {
		defer s.saves.rewriting.Store(false)
		err := s.store.Checkpoint()
		if err != nil {
			s.log.Warn("a checkpoint failed", "error", err)
		}
		s.saves.mu.Lock()
		defer s.saves.mu.Unlock()
		s.saves.rewriteErr = err
	})
	return nil
}
