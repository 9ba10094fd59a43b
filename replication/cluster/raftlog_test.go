package cluster

import (
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

func TestOnlyRaftsFaultsAreErrors(t *testing.T) {
	for cause, isFault := range map[error]bool{syscall.ENOSPC: true, raft.ErrLogNotFound: false, raft.ErrNothingNewToSnapshot: false} {
		var out strings.Builder
		sink := raftLog{ctx: t.Context(), log: slog.New(slog.NewTextHandler(&out, nil)), logged: map[string]time.Time{}}
		if sink.Accept("", hclog.Error, "failed", "error", cause); strings.Contains(out.String(), "level=ERROR") != isFault {
			t.Errorf("%q is logged as %q", cause, out.String())
		}
	}
}
