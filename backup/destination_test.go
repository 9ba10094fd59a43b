package backup

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cairn/backup/s3test"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onEachDestination(t *testing.T, test func(*testing.T, Destination)) {
	for kind, root := range map[string]func(*testing.T) string{"directory": (*testing.T).TempDir, "s3": s3test.Start} {
		t.Run(kind, func(t *testing.T) {
			dest, err := OpenDestination(root(t)+"/some/where/", S3Options{})
			must(t, err)
			test(t, dest)
		})
	}
}

func TestDestinationsKeepObjects(t *testing.T) {
	onEachDestination(t, func(t *testing.T, dest Destination) {
		ctx := t.Context()
		expectNames := func(want ...string) {
			t.Helper()
			if got, err := dest.List(ctx, "a"); err != nil || !slices.Equal(got.Names(), want) {
				t.Fatalf("listed %q, %v; want %q", got.Names(), err, want)
			}
		}
		expectNames()
		if _, err := dest.Read(ctx, "a/1"); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("reading what is missing: %v", err)
		}
		content := bytes.Repeat([]byte("\x00\r\n\xff"), 100_000)
		for _, name := range []string{"a/2", "a/1", "ab/1", "top"} {
			must(t, dest.Create(ctx, name, content))
		}
		if err := dest.Create(ctx, "a/1", []byte("other")); !errors.Is(err, fs.ErrExist) {
			t.Fatalf("creating again: %v", err)
		}
		if got, err := dest.Read(ctx, "a/1"); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("read %d bytes, %v", len(got), err)
		}
		expectNames("a/1", "a/2")
		must(t, errors.Join(dest.Delete(ctx, "a/1"), dest.Delete(ctx, "a/1"), dest.Delete(ctx, "none/1")))
		expectNames("a/2")
	})
}

func TestOnlyOneWriterCreatesAnObject(t *testing.T) {
	onEachDestination(t, func(t *testing.T, dest Destination) {
		var writers sync.WaitGroup
		var created atomic.Int32
		for i := range byte(8) {
			writers.Go(func() {
				if err := dest.Create(t.Context(), "a/1", []byte{i}); err == nil {
					created.Add(1)
				} else if !errors.Is(err, fs.ErrExist) {
					t.Error(err)
				}
			})
		}
		if writers.Wait(); created.Load() != 1 {
			t.Errorf("%d writers succeeded", created.Load())
		}
	})
}

func TestADirectoryIsPrivate(t *testing.T) {
	root := filepath.Join(t.TempDir(), "new")
	must(t, directory(root).Create(t.Context(), "a/1", nil))
	for name, want := range map[string]fs.FileMode{"": 0o700, "a": 0o700, "a/1": 0o600} {
		info, err := os.Stat(filepath.Join(root, name))
		if must(t, err); info.Mode().Perm() != want {
			t.Errorf("%q has mode %v", name, info.Mode())
		}
	}
}

func TestS3CredentialsComeFromTheSharedFileToo(t *testing.T) {
	location := s3test.Start(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	if _, err := OpenDestination(location, S3Options{}); err == nil || !strings.Contains(err.Error(), "no S3 credentials") {
		t.Fatalf("without credentials: %v", err)
	}
	must(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte("[default]\naws_access_key_id=a\naws_secret_access_key=b\n"), 0o600))
	dest, err := OpenDestination(location, S3Options{})
	must(t, err)
	must(t, dest.Create(t.Context(), "top", []byte("content")))
}
