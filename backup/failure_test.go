package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAnInterruptionAtAnyChangeLeavesTheBackupsWhole(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	interrupted := errors.New("interrupted")
	for allowed := int32(0); ; allowed++ {
		f.set(fmt.Sprint(allowed))
		var changes atomic.Int32
		job := f.job()
		job.Full, job.Keep.Bases = true, 1
		job.To = intercepted{f.dest, func(action, _ string) error {
			if action != "read" && changes.Add(1) > allowed {
				return interrupted
			}
			return nil
		}}
		err := job.Run(t.Context(), &record{})
		if must(t, f.verify()); err == nil {
			f.expectAt(Latest, fmt.Sprint(allowed))
			break
		} else if !errors.Is(err, interrupted) {
			t.Fatal(err)
		}
		job.To, job.Full = f.dest, false
		f.backUp(job, "log")
		used, err := f.open().usedPieces(t.Context())
		if must(t, err); len(used) != len(f.names(pieceFolder)) || len(f.open().Chains) != 1 {
			t.Fatalf("after %d changes, %d pieces are used of %q", allowed, len(used), f.names(pieceFolder))
		}
	}
}

func TestAnInterruptedBaseIsResumed(t *testing.T) {
	f := newFixture(t)
	job := f.job()
	job.To = intercepted{f.dest, func(_, name string) error {
		if strings.HasPrefix(name, manifestFolder) {
			return io.ErrClosedPipe
		}
		return nil
	}}
	expectError(t, job.Run(t.Context(), &record{}), "closed pipe")
	if step := f.backUp(f.job(), "base").steps[0]; step.Bytes > step.ReusedBytes/10 {
		t.Errorf("read %d bytes and reused %d", step.Bytes, step.ReusedBytes)
	}
	must(t, f.verify())
}

func TestTheSlowerOfTwoBackupsGivesUp(t *testing.T) {
	for _, test := range []struct {
		name              string
		earlier, overtake int
		keep              Retention
	}{
		{"as the first", 0, 1, Retention{}},
		{"later", 1, 1, Retention{}},
		{"as the first, after its number was pruned", 0, 2, Retention{Bases: 1}},
		{"later, after its number was pruned", 1, 2, Retention{Bases: 1}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			fast, slow := f.job(), f.job()
			fast.Full, fast.Keep = true, test.keep
			for range test.earlier {
				f.backUp(fast, "base")
			}
			f.set("old")
			var published []string
			slow.To = intercepted{f.dest, func(action, name string) error {
				if action == "create" && strings.HasPrefix(name, manifestFolder) {
					for range test.overtake {
						f.set("new")
						must(t, fast.Run(t.Context(), &record{}))
					}
					published = f.names(manifestFolder)
				}
				return nil
			}}
			if err := slow.Run(t.Context(), &record{}); !errors.Is(err, ErrConflict) || !slices.Equal(published, f.names(manifestFolder)) {
				t.Fatalf("got %v, and %q after %q", err, f.names(manifestFolder), published)
			}
			must(t, f.verify())
			f.expectAt(Latest, "new")
		})
	}
}

func flipAByte(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	content[len(content)/2] ^= 1
	return os.WriteFile(path, content, 0o600)
}

func TestDamageToAnyObjectIsFoundAndNeverRestored(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	for _, value := range []string{"1", "2"} {
		f.set(value)
		f.backUp(f.job(), "log")
	}
	for _, name := range append(f.names(pieceFolder), f.names(manifestFolder)...) {
		path := f.dest.(directory).path(name)
		original, err := os.ReadFile(path)
		must(t, err)
		damages := []func(string) error{flipAByte, func(path string) error { return os.Truncate(path, 0) }}
		if name != manifestName(3) { // Without it, the repository is as it was before that step.
			damages = append(damages, os.Remove)
		}
		for _, damage := range damages {
			must(t, damage(path))
			expectError(t, f.verify(), name)
			_, err := f.restore(Latest)
			expectError(t, err, name)
			must(t, os.WriteFile(path, original, 0o600))
		}
	}
}

func TestDamageSparesEarlierTimesAndLaterBackups(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	at := f.set("1")
	f.backUp(f.job(), "log")
	f.set("2")
	f.backUp(f.job(), "log")
	pieces, dir := f.names(pieceFolder), f.dest.(directory)
	must(t, flipAByte(dir.path(pieces[len(pieces)-1])))
	expectError(t, f.verify(), Span{at + 1000, Time(f.clock.Load())}.String()+" cannot be restored")
	f.expectAt(at, "1")

	must(t, flipAByte(dir.path(manifestName(3))))
	f.backUp(f.job(), "base")
	f.expectAt(at, "1")
	f.expectAt(Latest, "2")
}

func TestABrokenDownloadIsNotTakenForTheEndOfTheLog(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	f.set("1")
	f.backUp(f.job(), "log")
	f.dest = intercepted{f.dest, func(_, name string) error {
		if step, _ := stepOf(name); step == 2 && strings.HasPrefix(name, pieceFolder) {
			return fmt.Errorf("connection: %w", io.EOF)
		}
		return nil
	}}
	_, err := f.restore(Latest)
	expectError(t, err, "connection: EOF")
}
