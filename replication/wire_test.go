package replication

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync/atomic"
	"testing"

	"cairn/storage"
)

func receiverOf(stream []byte) *receiver {
	return &receiver{in: bufio.NewReader(bytes.NewReader(stream))}
}

func streamOf(send func(*sender)) []byte {
	var stream bytes.Buffer
	s := &sender{Writer: bufio.NewWriter(&stream)}
	send(s)
	_ = s.Flush()
	return stream.Bytes()
}

var oneFile = streamOf(func(s *sender) {
	_ = sendJSON(s, fileKind, storage.BaseFile{Name: "table", Bytes: 6})
	_ = s.send(dataKind, []byte("abc"))
	_ = s.send(dataKind, []byte("def"))
})

func readOneFile(stream []byte) (content []byte, err error) {
	err = receiveFiles(receiverOf(stream), 1, new(atomic.Int64), func(_ string, file io.Reader) (err error) {
		content, err = io.ReadAll(file)
		return err
	})
	return content, err
}

func TestACutOrChangedFileIsNeverTakenForWhole(t *testing.T) {
	if content, err := readOneFile(oneFile); err != nil || string(content) != "abcdef" {
		t.Fatalf("read %q: %v", content, err)
	}
	for i := range oneFile {
		changed := bytes.Clone(oneFile)
		changed[i] ^= 1
		for _, stream := range [][]byte{oneFile[:i], changed} {
			if content, err := readOneFile(stream); err == nil {
				t.Errorf("damage at byte %d gave %q", i, content)
			}
		}
	}
}

// FuzzStream reads the input as a stream, and then as the payload of each kind of message.
func FuzzStream(f *testing.F) {
	f.Add(oneFile)
	f.Add([]byte(`{"Name":"table","Bytes":-1,"Histories":[{"ID":"a","Start":5}],"Place":{"Position":1}}`))
	f.Add(streamOf(func(s *sender) { _ = errors.Join(s.sendHeartbeat(heartbeat{1, 2, inSync}), s.sendAck(ack{1, 2, 3, 4})) }))
	f.Fuzz(func(t *testing.T, input []byte) {
		r := receiverOf(input)
		for read := 0; ; {
			k, payload, err := r.next()
			if cap(r.payload) > 2*maxPayloadBytes {
				t.Fatalf("a header took %d bytes of memory", cap(r.payload))
			}
			if err != nil {
				break
			}
			again := streamOf(func(s *sender) { _ = s.send(k, payload) })
			if !bytes.HasPrefix(input[read:], again) {
				t.Fatalf("the message at byte %d does not read back", read)
			}
			read += len(again)
		}
		framed := func(k kind) []byte { return streamOf(func(s *sender) { _ = s.send(k, input) }) }
		_, _ = parseHeartbeat(input)
		_, _ = parseAck(input)
		_, _ = parseNumber[storage.Position](input)
		_, _ = receiveJSON[hello](receiverOf(framed(helloKind)), helloKind)
		_, _ = readOneFile(append(framed(fileKind), framed(dataKind)...))
		if w, err := receiveJSON[welcome](receiverOf(framed(welcomeKind)), welcomeKind); err == nil {
			if fork, _ := forkOf([]storage.History{{ID: "a"}}, 100, w.Histories, w.End); fork > 100 {
				t.Fatalf("the logs fork at %d, after one has ended", fork)
			}
		}
	})
}

func TestForkOf(t *testing.T) {
	a, b, c := storage.History{ID: "a"}, storage.History{ID: "b", Start: 40}, storage.History{ID: "c", Start: 60}
	for _, test := range []struct {
		ours, theirs []storage.History
		fork         storage.Position
		related      bool
	}{
		{[]storage.History{a}, []storage.History{a, c}, 60, true},
		{[]storage.History{a, b}, []storage.History{a, c}, 40, true},
		{[]storage.History{a, b}, []storage.History{a, b}, 80, true},
		{[]storage.History{b}, []storage.History{a, c}, 0, false},
	} {
		if fork, related := forkOf(test.ours, 100, test.theirs, 80); fork != test.fork || related != test.related {
			t.Errorf("%v and %v fork at %d, %v", test.ours, test.theirs, fork, related)
		}
	}
}
