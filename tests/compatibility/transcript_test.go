package compatibility

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/transcript"
)

var record = flag.Bool("record", false, "rewrite the transcripts' replies with those of Redis")

func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("../testdata/transcripts/*.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			if *record {
				transcript.Record(t, harness.StartRedis(t).Address, path)
			} else {
				transcript.Play(t, harness.StartEmbedded(t).Address(), path)
			}
		})
	}
}
