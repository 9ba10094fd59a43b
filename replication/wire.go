package replication

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"cairn/storage"
)

// Command is what a replica sends, in RESP and without arguments. After the reply
// +OK, both sides send only messages:
//
//	kind u8 | payload length u32 | CRC-32C of the payload u32 | payload
const Command = "CAIRN.FOLLOW"

const protocolVersion = 1

type kind byte

const (
	helloKind     kind = 'h' // The replica's first.
	ackKind       kind = 'a' // Its others.
	acceptsKind   kind = 'v' // It has changed which storage format it accepts.
	promotedKind  kind = 'p' // Its last, if it is becoming a primary.
	welcomeKind   kind = 'w' // The primary's first.
	fileKind      kind = 'f' // A file of a full sync begins.
	dataKind      kind = 'd' // Its next bytes.
	logKind       kind = 'l' // The log's next bytes.
	heartbeatKind kind = 'b'
	syncedKind    kind = 's' // How far the primary has synced its log.
)

const (
	headerBytes     = 9
	maxPayloadBytes = 256 << 10
)

var (
	errProtocol = errors.New("the other side breaks the replication protocol")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	le          = binary.LittleEndian
)

// identity is what both sides must agree on.
type identity struct {
	// Format is always the first, since the first release takes no other. Later ones go by formats.
	Protocol, Format int
	Cluster          bool
	Epoch            uint64
}

type hello struct {
	identity
	formats
	ID, Host    string
	Folder      string // The name of its folder, by which its former replicas know it.
	Port        int
	Async       bool
	Databases   int
	Place       storage.Place
	Fingerprint string
	Loyalty     loyalty
	// Handover asks a replica that holds all of the sender's log to become its primary.
	Handover bool
	// Damaged asks for a full sync. The replica knows that it is out of the in-sync set.
	Damaged       bool
	NeverPromoted bool
	// WantsSynced asks for messages of syncedKind, which the first release does not know.
	WantsSynced bool
}

type welcome struct {
	identity
	formats
	Refusal string
	// Stranger says that a full sync would go against the replica's loyalty.
	Stranger    bool
	Folder, Run string
	// Damaged says that the primary gives no full sync, since it has lost data itself.
	Damaged bool
	// Start is where the log that follows begins.
	Start storage.Position
	// FullSync is why the files of a base come first, or "".
	FullSync  string
	Files     int
	FileBytes int64
	// These let a replica find where it diverged.
	Histories []storage.History
	End       storage.Position
}

// standing is what a primary says of a replica's place in the in-sync set.
type standing uint64

const (
	outOfSync standing = iota
	inSync
	noSet // The primary waits for no replica.
)

type heartbeat struct {
	stamp    time.Duration // On the primary's clock.
	lease    time.Duration
	standing standing
}

type ack struct {
	durable, synced storage.Position
	stamp, lease    time.Duration // Of the last heartbeat before durable, or 0.
}

// mismatch says why two nodes cannot be paired.
func (primary identity) mismatch(replica identity) error {
	switch {
	case primary.Protocol != replica.Protocol || primary.Format != replica.Format:
		return fmt.Errorf("the primary has protocol %d and storage format %d, the replica %d and %d",
			primary.Protocol, primary.Format, replica.Protocol, replica.Format)
	case primary.Cluster != replica.Cluster:
		return errors.New("only one of the two is in cluster mode")
	case primary.Epoch != replica.Epoch:
		return fmt.Errorf("the primary is in epoch %d, the replica in %d", primary.Epoch, replica.Epoch)
	}
	return nil
}

func (n *Node) identity(epoch uint64) identity {
	return identity{protocolVersion, int(storage.FirstFormat), n.store.Mode() == storage.Cluster, epoch}
}

// receiver reads messages. A payload is valid until the next.
type receiver struct {
	in      *bufio.Reader
	header  [headerBytes]byte
	payload []byte
}

func (r *receiver) next() (kind, []byte, error) {
	if _, err := io.ReadFull(r.in, r.header[:]); err != nil {
		return 0, nil, err
	}
	length := le.Uint32(r.header[1:])
	if length > maxPayloadBytes {
		return 0, nil, fmt.Errorf("%w: a message of %d bytes", errProtocol, length)
	}
	r.payload = slices.Grow(r.payload[:0], int(length))[:length]
	if _, err := io.ReadFull(r.in, r.payload); err != nil {
		return 0, nil, err
	}
	if crc32.Checksum(r.payload, castagnoli) != le.Uint32(r.header[5:]) {
		return 0, nil, fmt.Errorf("%w: a bad checksum", errProtocol)
	}
	return kind(r.header[0]), r.payload, nil
}

func (r *receiver) expect(wanted kind) ([]byte, error) {
	got, payload, err := r.next()
	if err == nil && got != wanted {
		err = fmt.Errorf("%w: a message of kind %q in place of %q", errProtocol, got, wanted)
	}
	return payload, err
}

func receiveJSON[T hello | welcome | storage.BaseFile](r *receiver, wanted kind) (value T, err error) {
	payload, err := r.expect(wanted)
	if err == nil {
		err = json.Unmarshal(payload, &value)
	}
	return value, err
}

func parseHeartbeat(payload []byte) (heartbeat, error) {
	if len(payload) != 24 {
		return heartbeat{}, fmt.Errorf("%w: a heartbeat of %d bytes", errProtocol, len(payload))
	}
	return heartbeat{time.Duration(le.Uint64(payload)), time.Duration(le.Uint64(payload[8:])), standing(le.Uint64(payload[16:]))}, nil
}

func parseNumber[T storage.Position | storage.Format](payload []byte) (T, error) {
	if len(payload) != 8 {
		return 0, fmt.Errorf("%w: a number of %d bytes", errProtocol, len(payload))
	}
	return T(le.Uint64(payload)), nil
}

func parseAck(payload []byte) (ack, error) {
	if len(payload) != 32 {
		return ack{}, fmt.Errorf("%w: an acknowledgement of %d bytes", errProtocol, len(payload))
	}
	return ack{
		storage.Position(le.Uint64(payload)), storage.Position(le.Uint64(payload[8:])),
		time.Duration(le.Uint64(payload[16:])), time.Duration(le.Uint64(payload[24:])),
	}, nil
}

// sender buffers messages. Its first error comes again from each later call.
type sender struct {
	*bufio.Writer
	header  [headerBytes]byte
	numbers []byte
}

func (s *sender) send(k kind, payload []byte) error {
	s.header[0] = byte(k)
	le.PutUint32(s.header[1:], uint32(len(payload)))
	le.PutUint32(s.header[5:], crc32.Checksum(payload, castagnoli))
	_, _ = s.Write(s.header[:])
	_, err := s.Write(payload)
	return err
}

func (s *sender) sendNumbers(k kind, numbers ...uint64) error {
	s.numbers = s.numbers[:0]
	for _, n := range numbers {
		s.numbers = le.AppendUint64(s.numbers, n)
	}
	return s.send(k, s.numbers)
}

func (s *sender) sendHeartbeat(b heartbeat) error {
	return s.sendNumbers(heartbeatKind, uint64(b.stamp), uint64(b.lease), uint64(b.standing))
}

func (s *sender) sendAck(a ack) error {
	_ = s.sendNumbers(ackKind, uint64(a.durable), uint64(a.synced), uint64(a.stamp), uint64(a.lease))
	return s.Flush()
}

func sendJSON[T hello | welcome | storage.BaseFile](s *sender, k kind, value T) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_ = s.send(k, payload)
	return s.Flush()
}
