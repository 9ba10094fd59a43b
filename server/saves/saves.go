// Package saves writes snapshots in the form of RDB files: when asked, by the setting save, and at a shutdown.
package saves

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/dump"
	"cairn/safefile"
	"cairn/server/command"
	"cairn/server/lifetime"
	"cairn/server/version"
	"cairn/storage"
)

const (
	ZstdSuffix = ".zst"
	// cairnVersionField is the auxiliary field that marks a snapshot as cairn's.
	cairnVersionField = "cairn-ver"
	// saveRetryDelay keeps the rules from starting one failing save after another.
	saveRetryDelay = 5 * time.Second

	// HowToLoad is advice about a file that came after the first start.
	HowToLoad = "to load the file instead, stop and move " + storage.Folder + " away"

	ErrSaveInProgress    command.Error = "ERR Background save already in progress"
	ErrRewriteInProgress command.Error = "ERR Background append only file rewriting already in progress"
)

// Saver writes one snapshot at a time. Report needs its Sources, and the rest needs Start too.
type Saver struct {
	Sources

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
	savedChanges        int64            // What Changes was at the last save's moment.
	savedPosition       storage.Position // Where the log ended before that moment.
}

// Sources is what a Saver works with.
type Sources struct {
	Store   *storage.Store
	Config  *conf.Live
	Log     *slog.Logger
	Life    *lifetime.Lifetime
	Changes *atomic.Int64 // Counts the writes so far.
}

// Start learns which snapshots are the server's own, warns of others, and removes unfinished ones.
// Imported is the path of the one that this start has loaded, if any, and lastUsed is zero for a new store.
func (s *Saver) Start(imported string, lastUsed time.Time) {
	config := s.Config.Load()
	s.own.open(s.Store, s.Log, config, imported, lastUsed)
	for _, name := range []string{config.Snapshots.Filename, config.Snapshots.Filename + ZstdSuffix} {
		if _, err := s.own.find(config.Path(name)); errors.Is(err, errForeignFile) {
			s.Log.Warn("neither importing nor replacing a file that this server did not save; saves under its name fail until it is moved away; "+HowToLoad,
				"file", config.Path(name))
		}
	}
	s.removeUnfinishedSaves(config)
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
func (s *Saver) beginSave(ctx context.Context) (*saveJob, error) {
	job := &saveJob{began: time.Now(), ended: make(chan struct{})}
	s.mu.Lock()
	if s.running != nil {
		s.mu.Unlock()
		return nil, ErrSaveInProgress
	}
	job.ctx, job.cancel = context.WithCancel(ctx)
	s.running = job
	s.mu.Unlock()

	job.config = s.Config.Load()
	_, err := s.own.find(snapshotPath(job.config))
	if err == nil {
		err = s.Store.OutlastDamage(job.ctx, func() error { return s.fixMoment(job) })
	}
	if err != nil {
		s.endSave(job, err)
		return nil, err
	}
	return job, nil
}

func (s *Saver) fixMoment(job *saveJob) (err error) {
	job.changes, job.position = s.Changes.Load(), s.Store.Stats().LogEnd
	if job.snapshot, err = s.Store.Snapshot(); err != nil {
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
func (s *Saver) finishSave(job *saveJob) error {
	err := s.Store.OutlastDamage(job.ctx, func() error {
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

func (s *Saver) writeSnapshot(job *saveJob) error {
	options := DumpOptions(job.ctx, job.config.Snapshots.Compression, &job.keys)
	return s.own.publish(job.ctx, snapshotPath(job.config), job.snapshot.HasLosses(), func(out io.Writer) error {
		if _, err := dump.Save(out, job.snapshot, options); err != nil {
			return err
		}
		return s.logLeftOut(job.snapshot)
	})
}

func (s *Saver) logLeftOut(snapshot *storage.Snapshot) error {
	if !snapshot.HasLosses() {
		return nil
	}
	const maxLines = 100
	errEnough, lines := errors.New("enough lines"), 0
	err := dump.LeftOut(snapshot, func(line string) error {
		if lines++; lines > maxLines {
			return errEnough
		}
		s.Log.Warn("a snapshot leaves out damaged data", "what", line)
		return nil
	})
	if errors.Is(err, errEnough) {
		s.Log.Warn("a snapshot leaves out more damaged data than is listed here")
		return nil
	}
	return err
}

func snapshotPath(config *conf.Config) string {
	if config.Snapshots.Compression == "zstd" {
		return config.Path(config.Snapshots.Filename + ZstdSuffix)
	}
	return config.Path(config.Snapshots.Filename)
}

// DumpOptions are those of a snapshot that counts its keys, and stops when ctx ends.
func DumpOptions(ctx context.Context, compression string, keys *atomic.Int64) dump.SaveOptions {
	return dump.SaveOptions{
		Compression: map[string]dump.Compression{"yes": dump.LZF, "no": dump.Uncompressed, "zstd": dump.Zstd}[compression],
		Aux:         [][2]string{{"redis-ver", version.Redis}, {cairnVersionField, version.Cairn}},
		Progress: func(done int64) error {
			keys.Store(done)
			return ctx.Err()
		},
	}
}

func (s *Saver) endSave(job *saveJob, err error) {
	path := snapshotPath(job.config)
	s.mu.Lock()
	defer s.mu.Unlock()
	defer close(job.ended)
	job.cancel()
	s.running, s.lastEnd, s.lastTook = nil, time.Now(), time.Since(job.began)
	switch {
	case errors.Is(err, context.Canceled):
		s.Log.Info("a snapshot was cancelled", "file", path)
	case err != nil:
		s.lastErr, s.failedInARow = err, s.failedInARow+1
		s.Log.Warn("saving a snapshot failed", "file", path, "error", err)
	default:
		s.lastErr, s.failedInARow, s.count = nil, 0, s.count+1
		s.lastSave, s.savedChanges, s.savedPosition = s.lastEnd, job.changes, job.position
		s.Log.Info("saved a snapshot", "file", path, "keys", job.keys.Load(), "took", s.lastTook.Round(time.Millisecond))
	}
}

// Save returns once the snapshot is written.
func (s *Saver) Save(ctx context.Context) error {
	job, err := s.beginSave(ctx)
	if err != nil {
		return err
	}
	return s.finishSave(job)
}

// SaveInBackground returns once the snapshot's moment is fixed.
func (s *Saver) SaveInBackground() error {
	job, err := s.beginSave(s.Life.Stopping)
	if err == nil {
		s.Life.Tasks.Go(func() { _ = s.finishSave(job) }) // The log and INFO tell of a failure.
	}
	return err
}

func (s *Saver) runningSave() *saveJob {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}

// lastSaveTime is the start's until there has been a save, as in Redis. It needs saves.mu.
func (s *Saver) lastSaveTime() time.Time { return cmp.Or(s.lastSave, s.Life.Started) }

// SaveIfDue follows the setting save.
func (s *Saver) SaveIfDue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil || s.lastErr != nil && time.Since(s.lastEnd) < saveRetryDelay {
		return
	}
	for seconds, changes := range s.Config.Load().Snapshots.EachRule() {
		if s.Changes.Load()-s.savedChanges >= changes && int64(time.Since(s.lastSaveTime())/time.Second) >= seconds {
			s.Life.Tasks.Go(func() { _ = s.Save(s.Life.Stopping) }) // The log and INFO tell of a failure.
			return
		}
	}
}

// SaveBeforeStop is for SHUTDOWN SAVE. It runs while the server can still go on
// after a failure, so SaveAfterStop adds what others write meanwhile.
func (s *Saver) SaveBeforeStop() error {
	for {
		if job := s.runningSave(); job != nil {
			job.cancel()
			<-job.ended
		}
		if err := s.Save(s.Life.Stopping); !errors.Is(err, ErrSaveInProgress) {
			s.atStop.Store(err == nil)
			return err
		}
	}
}

// SaveAfterStop runs when nothing else does.
func (s *Saver) SaveAfterStop() error {
	if !s.atStop.Load() || s.Store.Stats().LogEnd == s.savedPosition {
		return nil
	}
	return s.Save(context.Background())
}

// removeUnfinishedSaves needs the lock of the data directory.
func (s *Saver) removeUnfinishedSaves(config *conf.Config) {
	if config.Snapshots.Filename == "" {
		return
	}
	for _, suffix := range []string{"", ZstdSuffix} {
		if err := safefile.RemoveUnpublished(config.Path(config.Snapshots.Filename + suffix)); err != nil {
			s.Log.Warn("removing an unfinished snapshot failed", "error", err)
		}
	}
}

// RewriteInBackground does for cairn's log what a rewrite does for Redis's AOF.
func (s *Saver) RewriteInBackground() error {
	if s.rewriting.Swap(true) {
		return ErrRewriteInProgress
	}
	s.Life.Tasks.Go(func() {
		defer s.rewriting.Store(false)
		err := s.Store.Checkpoint()
		if err != nil {
			s.Log.Warn("a checkpoint failed", "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rewriteErr = err
	})
	return nil
}
