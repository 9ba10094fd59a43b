package psync

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tidwall/redcon"
)

var (
	oldID, newID = strings.Repeat("a", idBytes), strings.Repeat("b", idBytes)
	mark         = strings.Repeat("m", endMarkBytes)
)

const greeting = "+OK\r\n-ERR Unrecognized REPLCONF option: version\r\n-NOPERM not INFO\r\n"

func wire(commands ...string) string {
	var text []byte
	for _, command := range commands {
		args := strings.Fields(command)
		text = redcon.AppendArray(text, len(args))
		for _, arg := range args {
			text = redcon.AppendBulkString(text, arg)
		}
	}
	return string(text)
}

// recorder is a Target whose snapshots end with a full stop.
type recorder struct {
	t        testing.TB
	progress *Progress
	got      []string
	at       Position
	synced   int64
}

func (r *recorder) Load(s *Snapshot) error {
	content, err := s.In.ReadString('.')
	if err != nil {
		return err
	}
	if err := s.End(); err != nil {
		return err
	}
	r.got, r.at = append(r.got, content), s.Position
	return nil
}

func (r *recorder) Apply(id string, commands []Command) error {
	last := commands[len(commands)-1]
	if last.Unfinished {
		r.t.Errorf("a batch ends within a transaction, at %d", last.Offset)
	}
	for _, command := range commands {
		if command.Args != nil {
			r.got = append(r.got, string(bytes.Join(command.Args, []byte(" "))))
		}
	}
	r.at = Position{id, last.Offset}
	return nil
}

func (r *recorder) Sync() error {
	if durable := r.progress.Durable.Load(); durable != r.synced {
		r.t.Errorf("offset %d counts as durable, but the last sync was at %d", durable, r.synced)
	}
	r.synced = r.at.Offset
	return nil
}

// deafConn takes anything.
type deafConn struct{ net.Conn }

func (deafConn) Write(b []byte) (int, error)      { return len(b), nil }
func (deafConn) Close() error                     { return nil }
func (deafConn) SetWriteDeadline(time.Time) error { return nil }

func play(t testing.TB, dir string, from Position, script io.Reader) (*recorder, error) {
	r := &recorder{t: t, progress: new(Progress), at: from}
	options := Options{From: from, SpoolDir: dir, SpoolBytes: func() int64 { return 8 << 20 }, Progress: r.progress, Report: func(Phase) {}}
	return r, Follow(t.Context(), deafConn{}, script, r, options)
}

func TestFollow(t *testing.T) {
	whole := wire("SELECT 1", "PING", "MULTI", "SET a 1", "SET b 2", "EXEC", "REPLCONF GETACK *")
	commands, applied := whole+wire("MULTI", "SET c 3")+"*1\r\n$4\r\nEX", []string{"SELECT 1", "SET a 1", "SET b 2"}
	loaded, full := append([]string{"data."}, applied...), "\n\n+FULLRESYNC "+newID+" 7\r\n\n\n"
	from, length := Position{oldID, 100}, int64(len(whole))
	for _, c := range []struct {
		script, err string
		want        []string
		at          Position
	}{
		{full + "$5\r\ndata." + commands, "closed the connection", loaded, Position{newID, 7 + length}},
		{full + "$EOF:" + mark + "\r\ndata." + mark + commands, "closed the connection", loaded, Position{newID, 7 + length}},
		{"+CONTINUE\r\n" + commands, "closed the connection", applied, Position{oldID, 100 + length}},
		{"+CONTINUE " + newID + "\r\n", "closed the connection", nil, Position{newID, 100}},
		{full + "$6\r\ndata." + commands, "does not have the length", nil, from},
		{full + "$EOF:" + mark + "\r\ndata." + commands, "not followed by its mark", nil, from},
		{full + "$5\r\nda", "closed the connection", nil, from},
		{full + "-ERR BGSAVE failed\r\n", "in place of a snapshot", nil, from},
		{"-NOMASTERLINK not now\r\n", `refused PSYNC: "-NOMASTERLINK`, nil, from},
		{"+FULLRESYNC short 0\r\n", "answered PSYNC with", nil, from},
		{"+CONTINUE\r\n" + wire("EXEC"), "EXEC is out of place", nil, from},
		{"+CONTINUE\r\n*1\r\n:1\r\n", "Protocol error", nil, from},
	} {
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			r, err := play(t, t.TempDir(), from, pace(strings.NewReader(greeting+c.script)))
			if !strings.Contains(err.Error(), c.err) || !slices.Equal(r.got, c.want) || r.at != c.at {
				t.Errorf("%q: got %q up to %v, and then: %v", c.script, r.got, r.at, err)
			}
		}
	}
}

func TestBatchesKeepTheirArguments(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var sent, want []string
	for range 300 {
		var commands []string
		for range 1 + rng.IntN(1<<rng.IntN(10)) {
			commands = append(commands, fmt.Sprintf("SET %d %0*d", len(want)+len(commands), rng.IntN(1<<rng.IntN(12)), 0))
		}
		if want = append(want, commands...); rng.IntN(2) == 0 {
			commands = slices.Concat([]string{"MULTI"}, commands, []string{"EXEC"})
		}
		sent = append(sent, commands...)
	}
	script := wire(sent...)
	r, _ := play(t, t.TempDir(), Position{oldID, 0}, strings.NewReader(greeting+"+CONTINUE\r\n"+script))
	if !slices.Equal(r.got, want) || r.progress.Durable.Load() != int64(len(script)) {
		t.Errorf("got %d of %d commands, and %d of %d bytes", len(r.got), len(want), r.progress.Durable.Load(), len(script))
	}
}

func TestSpoolKeepsOrderAndItsLimit(t *testing.T) {
	const limit, piece = 4 << 20, 100_000
	data := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	s := newSpool(t.TempDir(), func() int64 { return limit }, new(atomic.Int64))
	go func() {
		for b := range slices.Chunk(data, piece) {
			if err := s.write(b); err != nil || s.held.Load() > limit+piece {
				t.Errorf("the spool holds %d bytes: %v", s.held.Load(), err)
			}
		}
		s.end(io.EOF)
	}()
	for s.held.Load() < limit && !s.hasEnded() {
		time.Sleep(time.Millisecond)
	}
	if got, err := io.ReadAll(s); err != nil || !bytes.Equal(got, data) || len(s.files) > 0 {
		t.Errorf("read %d bytes, with %d files left: %v", len(got), len(s.files), err)
	}
}

// FuzzFollow requires the same commands however the bytes are cut.
func FuzzFollow(f *testing.F) {
	f.Add("+CONTINUE\r\n" + wire("MULTI", "SET a 1", "EXEC", "PING"))
	f.Add("\n+FULLRESYNC " + newID + " 0\r\n\n$5\r\ndata." + wire("DEL a", "REPLCONF GETACK *"))
	f.Add("+FULLRESYNC " + newID + " 9\r\n$EOF:" + mark + "\r\ndata." + mark + wire("SELECT 1"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, script string) {
		atOnce, err := play(t, dir, Position{oldID, 1}, strings.NewReader(greeting+script))
		slowly, _ := play(t, dir, Position{oldID, 1}, iotest.OneByteReader(strings.NewReader(greeting+script)))
		if _, broke := errors.AsType[LinkError](err); broke && (atOnce.at != slowly.at || !slices.Equal(atOnce.got, slowly.got)) {
			t.Errorf("at once %q up to %v, slowly %q up to %v", atOnce.got, atOnce.at, slowly.got, slowly.at)
		}
	})
}
