package migration

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/codec"
	"cairn/codec/movewire"
	"cairn/remote"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// batchSender speaks CAIRN.MOVE as the tool does.
type batchSender struct {
	*harness.Client
	t    *testing.T
	sent int
}

// apply sends one command as the batch with some number.
func (s *batchSender) apply(number int, header movewire.Header, words ...string) harness.Reply {
	var batch movewire.Batch
	var args [][]byte
	for _, word := range words {
		args = append(args, []byte(word))
	}
	batch.Add(header, args...)
	_, head, _ := strings.Cut(string(remote.AppendCommand(nil, "CAIRN.MOVE", "APPLY", "session", strconv.Itoa(number))), "\n")
	harness.SendRaw(s.t, s.Client, string(codec.AppendHeader(nil, codec.Array, 4+batch.Args))+head+string(batch.Bytes))
	return s.Receive()
}

// run sends its batch twice, as after a broken link.
func (s *batchSender) run(header movewire.Header, words ...string) {
	s.sent++
	for range 2 {
		if reply := s.apply(s.sent, header, words...); reply.IsError() {
			s.t.Fatalf("%q of shard %d: %s", words, header.Shard, reply)
		}
	}
}

func (s *batchSender) drop(shard movewire.Shard, db int) {
	s.sent++
	everySlot := strings.Repeat("\xff", len(movewire.Slots{}))
	s.Expect(`""`, "CAIRN.MOVE", "DROP", "session", strconv.Itoa(s.sent), strconv.Itoa(int(shard)), strconv.Itoa(db), everySlot, "")
}

func (s *batchSender) state() (state movewire.State) {
	if err := json.Unmarshal([]byte(s.Must("CAIRN.MOVE", "STATE").Text), &state); err != nil {
		s.t.Fatal(err)
	}
	return state
}

// TestShardsKeepTheirOwnCopiesOfAKey has three shards write the same keys, and holds each to a model of its own.
func TestShardsKeepTheirOwnCopiesOfAKey(t *testing.T) {
	t.Parallel()
	type place struct {
		db   int
		name string
	}
	s := &batchSender{Client: harness.StartEmbedded(t).Connect(), t: t}
	s.Must("CONFIG", "SET", "appendfsync", "everysec")
	s.Must("CAIRN.MOVE", "BEGIN", "session", "layout")
	random := rand.New(rand.NewPCG(*workload.Seed, 0))
	models := map[movewire.Shard]map[place]string{1: {}, 2: {}, 3: {}}
	for step := range 300 {
		shard, db := movewire.Shard(1+random.IntN(3)), random.IntN(2)
		model, header := models[shard], movewire.Header{Shard: shard, DB: db, OtherDB: db}
		key, other := place{db, "{k}" + strconv.Itoa(random.IntN(3))}, place{db, "{k}" + strconv.Itoa(random.IntN(3))}
		value, exists := model[key]
		switch choice := random.IntN(40); {
		case choice < 20:
			model[key] += strconv.Itoa(step)
			s.run(header, "APPEND", key.name, strconv.Itoa(step))
		case choice < 25:
			delete(model, key)
			s.run(header, "DEL", key.name)
		case choice < 32 && exists:
			delete(model, key)
			model[other] = value
			s.run(header, "RENAME", key.name, other.name)
		case choice < 39 && exists:
			header.OtherDB, model[place{1 - db, other.name}] = 1-db, value
			s.run(header, "COPY", key.name, other.name, "DB", strconv.Itoa(1-db), "REPLACE")
		case choice == 39:
			maps.DeleteFunc(model, func(key place, _ string) bool { return key.db == db })
			s.drop(shard, db)
		}
		names, copies := map[place]string{}, 0
		for _, model := range models {
			maps.Copy(names, model)
			copies += len(model)
		}
		if state := s.state(); int(state.Keys) != copies || int(state.Hidden) != copies-len(names) {
			t.Fatalf("step %d: the shards have %d copies of %d keys, but the server says %+v", step, copies, len(names), state)
		}
	}

	s.run(movewire.Header{Shard: 2}, "RPUSH", "{k}list", "0", "1", "2")
	s.run(movewire.Header{Shard: 1}, "MSET", "{k}0", "x", "{k}1", "x", "{k}2", "x")
	s.run(movewire.Header{Shard: 2, Flags: movewire.HasPatterns}, "SORT", "{k}list", "GET", "{k}*", "STORE", "{k}list")
	for _, shard := range []movewire.Shard{1, 3} {
		s.drop(shard, 0)
		s.drop(shard, 1)
	}
	harness.RequireError(t, s.apply(s.sent+2, movewire.Header{Shard: 2}, "DEL", "{k}0"), "ERR this server has lost writes")
	s.Expect("0", "CAIRN.MOVE", "END")
	harness.RequireError(t, s.apply(s.sent+1, movewire.Header{Shard: 2}, "DEL", "{k}0"), "ERR the move was ended")

	kept := models[2]
	if got, want := s.Must("LRANGE", "{k}list", "0", "-1").Texts(), []string{kept[place{0, "{k}0"}], kept[place{0, "{k}1"}], kept[place{0, "{k}2"}]}; !slices.Equal(got, want) {
		t.Errorf("SORT has stored %q, not %q", got, want)
	}
	if keys := s.state().Keys; int(keys) != len(kept)+1 {
		t.Errorf("%d keys are left, not %d", keys, len(kept)+1)
	}
	for key, value := range kept {
		s.Must("SELECT", strconv.Itoa(key.db))
		s.Expect(strconv.Quote(value), "GET", key.name)
	}
}
