package crash

import (
	"strings"
	"testing"

	"cairn/tests/harness"
)

// A client that turns replies off learns from whatever it hears next that its writes were made.
func TestAllOutputWaitsForWritesThatHadNoReply(t *testing.T) {
	t.Parallel()
	type clients struct{ writer, other, subscriber *harness.Client }
	for name, c := range map[string]struct {
		unanswered string
		hear       func(clients)
	}{
		"replies on": {"CLIENT REPLY OFF, SET k v", func(c clients) { c.writer.Expect("+OK", "CLIENT", "REPLY", "ON") }},
		"skip":       {"CLIENT REPLY SKIP, SET k v", func(c clients) { c.writer.Expect("+PONG", "PING") }},
		"exec":       {"CLIENT REPLY OFF, MULTI, SET k v, EXEC", func(c clients) { c.writer.Expect("+RESET", "RESET") }},
		"wait":       {"CLIENT REPLY SKIP, SET k v", func(c clients) { c.writer.Expect("0", "WAIT", "1", "1") }},
		"quit":       {"CLIENT REPLY SKIP, SET k v", func(c clients) { c.writer.Expect("+OK", "QUIT") }},
		"silent quit": {"CLIENT REPLY OFF, SET k v", func(c clients) {
			c.writer.Send("QUIT")
			harness.ExpectDisconnected(t, c.writer)
		}},
		"push": {"CLIENT REPLY OFF, SET k v", func(c clients) {
			c.other.Must("PUBLISH", "writer", "hello")
			c.writer.Receive()
		}},
		"own message": {"CLIENT REPLY OFF, SET k v", func(c clients) {
			c.writer.Send("PUBLISH", "subscriber", "done")
			c.subscriber.Receive()
		}},
		"unblocked": {"XREADGROUP GROUP g new BLOCK 0 STREAMS s >", func(c clients) {
			c.other.Expect("1", "CLIENT", "UNBLOCK", "1")
			c.writer.Receive()
		}},
	} {
		cairn := harness.StartEmbedded(t)
		writer := cairn.Connect()
		writer.Must("HELLO", "3")
		writer.Must("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
		writer.Must("SUBSCRIBE", "writer")
		other, subscriber := cairn.Connect(), cairn.Connect()
		subscriber.Must("SUBSCRIBE", "subscriber")

		before := harness.InfoNumber(other, "log_end")
		for command := range strings.SplitSeq(c.unanswered, ",") {
			writer.Send(strings.Fields(command)...)
		}
		harness.Eventually(t, "the write is made", func() bool { return harness.InfoNumber(other, "log_end") > before })
		written := harness.InfoNumber(other, "log_end")
		c.hear(clients{writer, other, subscriber})
		if synced := harness.InfoNumber(other, "log_synced"); synced < written {
			t.Errorf("%s: the log is synced to %d of %d", name, synced, written)
		}
		cairn.Stop()
	}
}
