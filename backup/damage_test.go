package backup

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
)

// damageTable damages the middle of the server's largest table, under its feet.
func (f *fixture) damageTable(damage harness.Damage) {
	f.Must("CAIRN.BACKUP", "BASE")
	f.Must("RESET")
	paths, err := filepath.Glob(filepath.Join(f.server.Options.Config.Dir, storage.Folder, "tables", "*.sst"))
	must(f.t, err)
	var largest string
	var size int64
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Size() > size {
			largest, size = path, info.Size()
		}
	}
	damage.DealAt(f.t, largest, size/2)
}

func (f *fixture) fullKeepingOne() Job {
	job := f.job()
	job.Full, job.Keep.Bases = true, 1
	return job
}

func TestDamageThatTheServerCanMendIsNotCopied(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	f.set("1")
	f.damageTable(harness.FlippedBit)
	var r record
	if must(t, f.fullKeepingOne().Run(t.Context(), &r)); !strings.Contains(r.warnings, ".sst") {
		t.Errorf("warned %q", r.warnings)
	}
	must(t, f.verify())
	f.expectAt(Latest, "1") // It checks all that it has restored.
}

func TestAServerThatHasLostDataGivesLogButNoBase(t *testing.T) {
	for _, damage := range []harness.Damage{harness.ZeroedPage, harness.CutShort, harness.MissingFile} {
		t.Run(damage.String(), func(t *testing.T) {
			f := newFixture(t)
			f.backUp(f.job(), "base")
			f.set("1")
			f.damageTable(damage)
			expectError(t, f.fullKeepingOne().Run(t.Context(), &record{}), "lost data", "CAIRN.DAMAGE FORGET")
			f.expectAt(Latest, "1")

			stop := f.follow(f.fullKeepingOne())
			at := f.set("2")
			f.awaitCovered(at)
			if r := stop(); !strings.Contains(r.warnings, "lost data") || f.open().Chains[0].First != 1 {
				t.Errorf("kept %+v, and warned %q", f.open().Chains, r.warnings)
			}
			must(t, f.verify())
			f.expectAt(Latest, "2")
			f.Must("CAIRN.DAMAGE", "FORGET")
			must(t, f.fullKeepingOne().Run(t.Context(), &record{}))
			f.expectAt(Latest, "2")
		})
	}
}

// rewrite changes a step, and gives it the checksums that the first release would have for what it was sent.
func (f *fixture) rewrite(number int64, change func(*manifest)) {
	m, err := f.open().manifest(f.t.Context(), number)
	must(f.t, err)
	change(m)
	content, err := json.Marshal(m)
	must(f.t, err)
	must(f.t, f.dest.Delete(f.t.Context(), manifestName(number)))
	must(f.t, f.dest.Create(f.t.Context(), manifestName(number), encoder().EncodeAll(content, nil)))
}

func (f *fixture) rewritePiece(p *piece, change func(content []byte) []byte) {
	content, err := f.open().piece(f.t.Context(), *p)
	must(f.t, err)
	content = change(content)
	p.SHA256, p.Bytes = hashOf(content), int64(len(content))
	must(f.t, f.dest.Create(f.t.Context(), p.name(), encoder().EncodeAll(content, nil)))
}

func largestPiece(m *manifest, namePart string) (largest *piece) {
	for _, file := range m.Files {
		if strings.Contains(file.Name, namePart) && len(file.Pieces) > 0 && (largest == nil || file.Pieces[0].Bytes > largest.Bytes) {
			largest = &file.Pieces[0]
		}
	}
	return largest
}

func flipInTheMiddle(content []byte) []byte {
	content[len(content)/2] ^= 4
	return content
}

func TestWrongContentIsFoundAndDisplacesNothing(t *testing.T) {
	const base, log = 3, 4
	for name, spoil := range map[string]func(*fixture){
		"a damaged table": func(f *fixture) {
			f.rewrite(base, func(m *manifest) { f.rewritePiece(largestPiece(m, ".sst"), flipInTheMiddle) })
		},
		"a missing table": func(f *fixture) {
			f.rewrite(base, func(m *manifest) {
				m.Files = slices.DeleteFunc(m.Files, func(f file) bool { return strings.HasSuffix(f.Name, ".sst") })
			})
		},
		"a cut list of tables": func(f *fixture) {
			f.rewrite(base, func(m *manifest) {
				f.rewritePiece(largestPiece(m, "MANIFEST"), func(content []byte) []byte { return content[:len(content)-10] })
			})
		},
		"a log that does not decode": func(f *fixture) {
			f.rewrite(log, func(m *manifest) {
				f.rewritePiece(&m.Log[0], func(content []byte) []byte { return append(content[9:], content[:9]...) })
			})
		},
		"a step on another history": func(f *fixture) {
			f.rewrite(log, func(m *manifest) { m.Chain.End.History = "other" })
		},
		"a damaged piece": func(f *fixture) {
			m, err := f.open().manifest(f.t.Context(), log)
			must(f.t, err)
			must(f.t, flipAByte(f.dest.(directory).path(m.Log[0].name())))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.backUp(f.job(), "base")
			first := f.set("1")
			job := f.job()
			job.Full = true
			f.backUp(job, "log base")
			f.set("2")
			f.backUp(f.job(), "log")
			spoil(f)
			expectError(t, f.verify(), "damaged", "cannot be restored")
			if _, err := f.restore(Latest); err == nil {
				t.Error("it was restored")
			}

			job.Full, job.Keep.Bases = false, 1
			job.To = intercepted{f.dest, func(action, name string) error {
				if action == "delete" && name == manifestName(1) {
					f.expectAt(first, "1")
					f.expectAt(Latest, "2")
				}
				return nil
			}}
			must(t, job.Run(t.Context(), &record{}))
			must(t, f.verify())
			f.expectAt(Latest, "2")
		})
	}
}

func TestADamagedPieceIsNotReused(t *testing.T) {
	f := newFixture(t)
	job := f.job()
	job.Keep.Age = 1
	f.backUp(job, "base")
	m, err := f.open().manifest(t.Context(), 1)
	must(t, err)
	must(t, flipAByte(f.dest.(directory).path(largestPiece(m, ".sst").name())))
	f.set("1")
	f.backUp(job, "log base")
	f.expectAt(Latest, "1")
}

func TestADamagedLogBringsANewBase(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	f.set("a value that is damaged in the log")
	f.set("1")
	paths, err := filepath.Glob(filepath.Join(f.server.Options.Config.Dir, storage.Folder, "log", "*-*.log"))
	must(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if must(t, err); strings.Contains(string(content), "damaged in the log") {
			harness.FlippedBit.DealAt(t, path, int64(strings.Index(string(content), "damaged in the log")))
		}
	}
	f.backUp(f.job(), "base")
	f.set("2")
	must(t, f.job().Run(t.Context(), &record{}))
	must(t, f.verify())
	f.expectAt(Latest, "2")
}

func TestADamagedBaseIsRestoredOnlyOnRequest(t *testing.T) {
	f := newFixture(t)
	f.set("1")
	f.backUp(f.job(), "base")
	f.rewrite(1, func(m *manifest) { f.rewritePiece(largestPiece(m, ".sst"), flipInTheMiddle) })
	_, err := f.restore(Latest)
	expectError(t, err, ".sst", "--accept-damage")
	r := f.open()
	r.AcceptDamage = true
	dir, err := f.restoreFrom(r, Latest)
	must(t, err)
	restored := harness.StartEmbedded(t, inDir(dir)).Connect()
	restored.Must("CAIRN.DAMAGE", "SCRUB")
	restored.Expect("101", "DBSIZE")
}

func TestAStandInGivesNoBackup(t *testing.T) {
	p := newPair(t)
	p.use(p.b)
	p.backUp(p.job(), "base")
	p.b.server.Stop()
	p.a.server.Stop()
	options := p.b.server.Options
	must(t, options.FS.RemoveAll(filepath.Join(options.Config.Dir, storage.Folder, "tables")))
	p.b.start()
	expectError(t, p.fullKeepingOne().Run(t.Context(), &record{}), "a new copy is awaited")
	if last := p.open().last; last != 1 {
		t.Errorf("there are %d steps", last)
	}
	p.a.start()
	p.b.catchUp(p.a)
}
