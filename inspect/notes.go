package inspect

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"cairn/dump"
	"cairn/dump/obstacle"
	"cairn/remote"
	"cairn/server/commands"
)

// setting returns "" if the server lacks it, or does not show its settings.
func (n node) setting(ctx context.Context, name string) (string, error) {
	values, err := n.ConfigGet(ctx, name).Result()
	if remote.IsRefusal(err) {
		return "", nil
	}
	return values[name], err
}

// noteLongElements does not look for them, since that would read every value. A server takes one only if it is set to.
func (s *survey) noteLongElements(ctx context.Context, n node) error {
	text, err := n.setting(ctx, "proto-max-bulk-len")
	if limit, _ := strconv.ParseInt(text, 10, 64); limit > dump.MaxElementBytes {
		s.note("proto-max-bulk-len allows %s, which would not move. To look for one, inspect an RDB file.", string(dump.ErrLongElement))
	}
	return err
}

// noteFollowing says why cairn could not be the server's replica.
func (s *survey) noteFollowing(ctx context.Context, n node) error {
	const cannot, instead = "cairn cannot follow this server, since ", " Import an RDB file instead."
	if !n.info.isAtLeast(6, 2) {
		s.note(cannot + "it is older than Redis 6.2." + instead)
		return nil
	}
	// The probe is malformed, so that no snapshot is begun. Before version 7, a bad offset would begin one.
	probe, expected := []any{"PSYNC", "?", "no-offset"}, "value is not an integer"
	if !n.info.isAtLeast(7, 0) {
		probe, expected = probe[:1], "wrong number of arguments"
	}
	switch err := n.Do(ctx, probe...).Err(); {
	case !remote.IsRefusal(err):
		if err != nil {
			return err
		}
	case redis.HasErrorPrefix(err, "NOPERM"):
		s.note("This user may not send PSYNC. To follow this server, cairn needs one with +psync +replconf +ping +info.")
	case !redis.HasErrorPrefix(err, expected):
		s.note(cannot+"it refuses PSYNC (%s)."+instead, obstacle.Printable(strings.TrimSpace(err.Error())))
	}
	sendsEffects, err := n.setting(ctx, "lua-replicate-commands")
	if sendsEffects == "no" && !n.info.isAtLeast(7, 0) {
		s.note("To be followed, this server needs lua-replicate-commands yes.")
	}
	return err
}

func (s *survey) noteLackedCommands(nodes []node) {
	table := commands.NewTable(commands.Parts{})
	var lacked []string
	for _, n := range nodes {
		for _, name := range n.info.called {
			if spec, _ := table.FindReplayed(bytes.Split([]byte(name), []byte("|"))); spec == nil {
				lacked = append(lacked, obstacle.Printable(strings.ToUpper(strings.ReplaceAll(name, "|", " "))))
			}
		}
	}
	if slices.Sort(lacked); len(lacked) > 0 {
		s.note("Clients have called commands that cairn lacks: %s.", strings.Join(slices.Compact(lacked), ", "))
	}
}
