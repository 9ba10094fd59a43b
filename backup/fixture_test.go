package backup

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/remote"
	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
)

// record is an Observer that keeps what it hears.
type record struct {
	steps    []Step
	warnings string
}

func (*record) Begin(string, int64) (func(int64), func()) { return func(int64) {}, func() {} }
func (r *record) Published(step Step)                     { r.steps = append(r.steps, step) }
func (r *record) Warn(message string)                     { r.warnings += message + "\n" }

// fixture is a server on a clock of its own, and a destination.
type fixture struct {
	*harness.Client
	t      *testing.T
	server *harness.Embedded
	clock  atomic.Int64
	dest   Destination
}

func newFixture(t *testing.T, adjust ...func(*server.Options)) *fixture {
	f := &fixture{t: t, dest: directory(t.TempDir())}
	f.clock.Store(1_700_000_000_000)
	f.server = harness.StartEmbedded(t, append(adjust, func(o *server.Options) {
		o.Now = func() time.Time { return time.UnixMilli(f.clock.Load()) }
	})...)
	f.Client = f.server.Connect()
	f.fill("filler", 100) // So that a few writes make less log than there is data.
	return f
}

// fill writes keys of 1 KB that do not compress well.
func (f *fixture) fill(prefix string, keys int) {
	args := []string{"MSET"}
	for i := range keys {
		value := make([]byte, 1000)
		_, _ = rand.Read(value)
		args = append(args, fmt.Sprint(prefix, i), string(value))
	}
	f.Must(args...)
}

// set gives the key k a value at a moment of its own, which it returns.
func (f *fixture) set(value string) Time {
	at := f.clock.Add(1000)
	f.Must("SET", "k", value)
	f.clock.Add(1000)
	return Time(at)
}

func (f *fixture) job() Job {
	return Job{Server: remote.Server{Address: f.server.Address()}, To: f.dest}
}

// backUp runs the job, and requires its steps to be of these kinds.
func (f *fixture) backUp(job Job, kinds string) *record {
	f.t.Helper()
	var r record
	must(f.t, job.Run(f.t.Context(), &r))
	var got []string
	for _, step := range r.steps {
		got = append(got, map[bool]string{true: "base", false: "log"}[step.IsBase()])
	}
	if strings.Join(got, " ") != kinds {
		f.t.Fatalf("took the steps %q, want %q", got, kinds)
	}
	return &r
}

func (f *fixture) open() *Repository {
	f.t.Helper()
	r, err := Open(f.t.Context(), f.dest)
	must(f.t, err)
	return r
}

func (f *fixture) verify() error { return f.open().Verify(f.t.Context(), &record{}) }

func (f *fixture) restore(at Time) (dir string, err error) { return f.restoreFrom(f.open(), at) }

func (f *fixture) restoreFrom(r *Repository, at Time) (dir string, err error) {
	into := storage.Options{Dir: f.t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	if _, err = r.Restore(f.t.Context(), at, into, &record{}); err != nil && storage.HasData(into) {
		f.t.Errorf("a failed restore left data: %v", err)
	}
	return into.Dir, err
}

func inDir(dir string) func(*server.Options) { return func(o *server.Options) { o.Config.Dir = dir } }

func (f *fixture) expectAt(at Time, want string) {
	f.t.Helper()
	f.expectIn(f.open(), at, want)
}

func (f *fixture) expectIn(r *Repository, at Time, want string) {
	f.t.Helper()
	dir, err := f.restoreFrom(r, at)
	must(f.t, err)
	restored := harness.StartEmbedded(f.t, inDir(dir))
	defer restored.Stop()
	if got := restored.Connect().Must("GET", "k").Text; got != want {
		f.t.Fatalf("at %s, k is %.40q, want %.40q", at, got, want)
	}
}

func (f *fixture) names(folder string) []string {
	listing, err := f.dest.List(f.t.Context(), folder)
	must(f.t, err)
	return listing.Names()
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// intercepted asks before each change and each read, and fails it with the answer.
type intercepted struct {
	Destination
	before func(action, name string) error
}

func (d intercepted) Create(ctx context.Context, name string, content []byte) error {
	if err := d.before("create", name); err != nil {
		return err
	}
	return d.Destination.Create(ctx, name, content)
}

func (d intercepted) Read(ctx context.Context, name string) ([]byte, error) {
	if err := d.before("read", name); err != nil {
		return nil, err
	}
	return d.Destination.Read(ctx, name)
}

func (d intercepted) Delete(ctx context.Context, name string) error {
	if err := d.before("delete", name); err != nil {
		return err
	}
	return d.Destination.Delete(ctx, name)
}
