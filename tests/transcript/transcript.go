// Package transcript plays and records transcripts.
//
// A transcript is a text file of cases, with the replies that a server gave:
//
//	# a title         begins a case, with no data and new connections
//	## a remark
//	> GET k           a command, and on the next line its reply
//	2> GET k          the same on a second connection
//	sorted> KEYS *    a reply in no fixed order; "pairs>" keeps pairs together
//	2>> BLPOP k 0     a command whose reply is not awaited
//	2<                the next reply or message, on the following line
//	wait 50           a pause in milliseconds
package transcript

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/codec"
	"cairn/tests/harness"
)

// transcriptStep matches a line that sends or receives: its connection, order, direction and command.
var transcriptStep = regexp.MustCompile(`^(\d*)(sorted|pairs|)(>>|>|<) ?(.*)$`)

// Play requires the server at address to give the replies in the file at path.
// It returns how many lines it went through.
func Play(t *testing.T, address, path string) (lines int) {
	p := newPlayer(t, address, path)
	p.play()
	return len(p.recorded)
}

// Record rewrites the replies in the file at path with those of the server at address.
func Record(t *testing.T, address, path string) {
	p := newPlayer(t, address, path)
	p.recording = true
	p.play()
	harness.WriteFile(t, path, strings.Join(p.recorded, "\n"))
}

func newPlayer(t *testing.T, address, path string) *player {
	return &player{t: t, path: path, address: address, lines: strings.Split(harness.FileText(t, path), "\n"), clients: map[string]*harness.Client{}}
}

type player struct {
	t         *testing.T
	path      string
	address   string
	lines     []string
	recording bool
	recorded  []string
	clients   map[string]*harness.Client
}

func (p *player) play() {
	for i, line := range p.lines {
		step := transcriptStep.FindStringSubmatch(line)
		pause, isPause := strings.CutPrefix(line, "wait ")
		if step == nil && !isPause && line != "" && !strings.HasPrefix(line, "# ") && !strings.HasPrefix(line, "##") {
			continue // A reply.
		}
		p.recorded = append(p.recorded, line)
		switch {
		case strings.HasPrefix(line, "# "):
			p.beginCase()
		case isPause:
			milliseconds, err := strconv.Atoi(pause)
			if err != nil {
				p.t.Fatalf("%s:%d: %v", p.path, i+1, err)
			}
			time.Sleep(time.Duration(milliseconds) * time.Millisecond)
		case step != nil:
			p.step(i, step[1], step[2], step[3], step[4])
		}
	}
}

func (p *player) beginCase() {
	for _, client := range p.clients {
		_ = client.Conn.Close()
	}
	p.clients = map[string]*harness.Client{}
	p.client("").Must("FLUSHALL")
}

func (p *player) client(name string) *harness.Client {
	if p.clients[name] == nil {
		p.clients[name] = harness.Connect(p.t, p.address)
	}
	return p.clients[name]
}

func (p *player) step(line int, connection, order, direction, command string) {
	client := p.client(connection)
	if direction != "<" {
		words, ok := codec.SplitArgs([]byte(command))
		if !ok {
			p.t.Fatalf("%s:%d: unbalanced quotes", p.path, line+1)
		}
		var args []string
		for _, word := range words {
			args = append(args, string(word))
		}
		client.Send(args...)
	}
	if direction == ">>" {
		return
	}
	reply := client.Receive()
	if width := map[string]int{"sorted": 1, "pairs": 2}[order]; width > 0 {
		reply = reply.Sorted(width)
	}
	got := reply.String()
	if reply.Kind == '>' { // Its plain form would read as a command.
		got = "push" + got[1:]
	}
	p.recorded = append(p.recorded, got)
	if want := p.lines[line+1]; !p.recording && got != want {
		p.t.Errorf("%s:%d: %s\n got %s\nwant %s", p.path, line+1, command, got, want)
	}
}
