package backup

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/backup/s3test"
)

// newS3Fixture lets interfere answer the requests to its bucket. It reports whether it has.
func newS3Fixture(t *testing.T, options S3Options, interfere func(w http.ResponseWriter, r *http.Request, service http.Handler) bool) *fixture {
	location := s3test.Start(t)
	target, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL_S3"))
	must(t, err)
	service := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !interfere(w, r, service) {
			service.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	f := newFixture(t)
	options.Endpoint = front.URL
	f.dest, err = OpenDestination(location, options)
	must(t, err)
	return f
}

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}

func TestAnAnswerThatIsCutShortOrStallsIsAskedForAgain(t *testing.T) {
	for _, stalls := range []bool{false, true} {
		var pieceBroken, listBroken atomic.Bool
		f := newS3Fixture(t, S3Options{stallLimit: time.Second}, func(w http.ResponseWriter, r *http.Request, service http.Handler) bool {
			broken := map[bool]*atomic.Bool{false: &pieceBroken, true: &listBroken}[r.URL.Query().Has("list-type")]
			if r.Method != http.MethodGet || !strings.Contains(r.URL.String(), pieceFolder) || broken.Swap(true) {
				return false
			}
			answer := httptest.NewRecorder()
			service.ServeHTTP(answer, r)
			for name, values := range answer.Header() {
				w.Header()[name] = values
			}
			w.Header().Set("Content-Length", fmt.Sprint(answer.Body.Len()))
			_, _ = w.Write(answer.Body.Next(answer.Body.Len() / 2))
			if w.(http.Flusher).Flush(); stalls {
				<-r.Context().Done()
			}
			return true
		})
		f.set("1")
		f.backUp(f.job(), "base")
		pieceBroken.Store(false)
		if f.expectAt(Latest, "1"); !pieceBroken.Load() || !listBroken.Load() {
			t.Error("nothing was broken")
		}
	}
}

func TestAConflictingConditionalWriteIsSentAgain(t *testing.T) {
	var puts atomic.Int32
	f := newS3Fixture(t, S3Options{}, func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, manifestFolder) || puts.Add(1) > 2 {
			return false
		}
		refuse(w, r, http.StatusConflict, "ConditionalRequestConflict")
		return true
	})
	f.set("1")
	f.backUp(f.job(), "base")
	f.expectAt(Latest, "1")
}

func TestAServiceWithoutConditionalWritesTakesBackups(t *testing.T) {
	f := newS3Fixture(t, S3Options{}, func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		if r.Header.Get("If-None-Match") == "" {
			return false
		}
		refuse(w, r, http.StatusNotImplemented, "NotImplemented")
		return true
	})
	if r := f.backUp(f.job(), "base"); !strings.Contains(r.warnings, "conditional writes") {
		t.Errorf("warned %q", r.warnings)
	}
	f.set("1")
	slow := f.job()
	slow.To = intercepted{f.dest, func(action, _ string) error {
		if action == "create" && f.open().last == 1 {
			f.set("2")
			f.backUp(f.job(), "log")
		}
		return nil
	}}
	expectError(t, slow.Run(t.Context(), &record{}), ErrConflict.Error())
	f.expectAt(Latest, "2")
}

func TestAFailingCredentialProcessIsShown(t *testing.T) {
	location, script := s3test.Start(t), filepath.Join(t.TempDir(), "script")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	must(t, os.WriteFile(script, []byte("echo the token has expired >&2; exit 3\n"), 0o600))
	for process, want := range map[string]string{"sh " + script: "the token has expired", script + "-missing argument": "script-missing"} {
		must(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte("[default]\ncredential_process = "+process+"\n"), 0o600))
		_, err := OpenDestination(location, S3Options{})
		expectError(t, err, want)
	}
}
