package cluster

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

// These are Raft's names for what it keeps.
const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	voteKey     = "LastVoteCand"
)

// readFormat1 converts a file that has no checksums. Its parts are checked against each other instead.
func readFormat1(raw []byte) (*state, error) {
	buckets, err := readBolt(raw)
	if err != nil {
		return nil, err
	}
	if _, found := buckets["logs"]; !found {
		return nil, errBolt
	}
	s := &state{Numbers: map[string]uint64{}}
	for _, pair := range buckets["conf"] {
		if err := s.takeRecord(string(pair.key), pair.value); err != nil {
			return nil, fmt.Errorf("the record %.40q: %w", pair.key, err)
		}
	}
	for _, pair := range buckets["logs"] {
		var e entry
		if decodeMsgpack(pair.value, &e) != nil || !bytes.Equal(pair.key, binary.BigEndian.AppendUint64(nil, e.Index)) {
			return nil, errors.New("an entry of its log is malformed")
		}
		s.Log = append(s.Log, e)
	}
	if s.Identity.Format != 1 || s.Map == nil || s.Map.Members[s.Identity.ID] == nil {
		return nil, errors.New("it lacks the node's identity")
	}
	if s.Map.Generation != 0 && s.Map.Generation < time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli() {
		return nil, errors.New("its map's generation is malformed")
	}
	s.Identity.Format = diskFormat
	return s, cmp.Or(s.checkLog(), s.checkMap(), s.spendVote())
}

func (s *state) takeRecord(key string, value []byte) error {
	switch key {
	case "cairn-identity":
		return decodeStrictly(value, &s.Identity)
	case "cairn-map":
		return decodeStrictly(value, &s.Map)
	case "cairn-snapshot":
		return decodeStrictly(value, &s.Snapshot)
	case voteKey:
		return nil
	case termKey, voteTermKey:
		if len(value) == 8 {
			s.Numbers[key] = binary.BigEndian.Uint64(value)
			return nil
		}
	}
	return errors.New("it is malformed")
}

func decodeStrictly[T any](text []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func decodeMsgpack[T entry | raft.Configuration](raw []byte, into *T) error {
	return codec.NewDecoderBytes(raw, &codec.MsgpackHandle{}).Decode(into)
}

// checkLog finds what would make Raft panic, or take this node for more advanced than it is.
func (s *state) checkLog() error {
	if s.Snapshot == nil {
		if len(s.Log) > 0 {
			return errors.New("its log has no snapshot")
		}
		return nil
	}
	meta := s.Snapshot.Meta
	if meta.ID != fmt.Sprintf("%d-%d", meta.Term, meta.Index) || meta.Version != raft.SnapshotVersionMax ||
		meta.ConfigurationIndex > meta.Index || !namesSeats(meta.Configuration) {
		return errors.New("its snapshot is malformed")
	}
	var last entry
	for _, e := range s.Log {
		var voters raft.Configuration
		sound := e.Type == raft.LogCommand || (e.Type == raft.LogNoop || e.Type == raft.LogBarrier) && len(e.Data) == 0 ||
			e.Type == raft.LogConfiguration && decodeMsgpack(e.Data, &voters) == nil && namesSeats(voters)
		follows := e.Index > last.Index && e.Index <= max(last.Index, meta.Index)+1 && e.Term >= max(last.Term, 1)
		// A leader's first entry is one without a change.
		begins := e.Term == last.Term || e.Type == raft.LogNoop || last.Index == 0 || e.Index != last.Index+1
		if !sound || !follows || !begins || e.Term > s.Numbers[termKey] {
			return fmt.Errorf("entry %d of its log is malformed", e.Index)
		}
		last = e
	}
	return nil
}

func namesSeats(voters raft.Configuration) bool {
	return len(voters.Servers) > 0 && !slices.ContainsFunc(voters.Servers, func(s raft.Server) bool {
		return s.Suffrage != raft.Voter || string(s.ID) != string(s.Address) || !isID(holderOf(string(s.ID)))
	})
}

// checkMap requires that a voter's log leads to the saved map, if it has the change that made that.
func (s *state) checkMap() error {
	agrees, must := false, false
	err := s.replay(func(m *Map, c change) {
		agrees = agrees || m.equals(s.Map)
		isSnapshot := c.Kind == ""
		must = must || m.groupName() != s.Map.groupName() || isSnapshot && m.Version == s.Map.Version || c.Nonce != 0 && c.Nonce == s.Map.lastNonce()
	})
	if err == nil && must && !agrees {
		err = errors.New("its map is not the one that its log leads to")
	}
	return err
}

// replay visits the snapshot's map, and then the map after each change in the log.
func (s *state) replay(visit func(*Map, change)) error {
	if s.Snapshot == nil {
		return nil
	}
	m := new(Map)
	if err := json.Unmarshal(s.Snapshot.Map, m); err != nil {
		return fmt.Errorf("its snapshot: %w", err)
	}
	visit(m, change{Nonce: m.lastNonce()})
	for _, e := range s.Log {
		if e.Type != raft.LogCommand || e.Index <= s.Snapshot.Meta.Index {
			continue
		}
		var c change
		if err := decodeStrictly(e.Data, &c); err != nil {
			return fmt.Errorf("entry %d of its log: %w", e.Index, err)
		}
		m, _ = m.after(c) // A log also has the changes that were refused.
		visit(m, c)
	}
	return nil
}

func (m *Map) lastNonce() uint64 {
	if len(m.Recent) == 0 {
		return 0
	}
	return m.Recent[len(m.Recent)-1]
}

func (m *Map) equals(other *Map) bool {
	if m.Version != other.Version {
		return false
	}
	ours, _ := json.Marshal(m) // A map has nothing that could fail.
	theirs, _ := json.Marshal(other)
	return bytes.Equal(ours, theirs)
}

// spendVote gives the vote of the node's last term to nobody, since whom it went to cannot be checked.
func (s *state) spendVote() error {
	term := max(s.Numbers[termKey], s.Numbers[voteTermKey])
	if term > math.MaxUint32 {
		return errors.New("its term is malformed")
	}
	s.Numbers[termKey], s.Numbers[voteTermKey], s.Texts = term, term, map[string][]byte{voteKey: []byte("nobody")}
	return nil
}
