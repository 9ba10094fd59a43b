package harness

import (
	"testing"

	"cairn/server"
)

// Only a store far beyond its memory has loose leaves, so tests ask for them with DEBUG LOOSEN. A restart forgets that.

// AllowDebug is an option for StartEmbedded.
func AllowDebug(o *server.Options) { o.Config.EnableDebugCommand = "yes" }

// WithDebug is AllowDebug for the flags of a binary.
func WithDebug(args ...string) []string { return append(args, "--enable-debug-command", "yes") }

// Loosen has a server that allows DEBUG loosen leaves at random.
func Loosen(client *Client) { client.Must("DEBUG", "LOOSEN", "1") }

// MemberWrites is how many members of loose leaves a server has written since its start, also from a log.
func MemberWrites(client *Client) int { return InfoNumber(client, "loose_member_writes") }

// RequireLoosened fails a test whose servers have written no member.
func RequireLoosened(t testing.TB, memberWrites int) {
	t.Helper()
	if memberWrites == 0 {
		t.Error("no leaf was loosened")
	}
	t.Logf("%d members of loose leaves were written", memberWrites)
}
