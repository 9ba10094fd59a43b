//go:build race

package harness

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestARaceInAKilledProcessIsReported(t *testing.T) {
	const child = "CAIRN_TEST_RACES"
	if os.Getenv(child) != "" {
		shared := 0
		done := make(chan struct{})
		go func() { shared++; close(done) }()
		shared++
		<-done
		fmt.Println(shared)
		time.Sleep(patience)
	}
	t.Setenv("GORACE", "")
	t.Setenv(child, "yes")
	err := watchForRaces(t.TempDir(), func() {
		racer := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		output, err := racer.StdoutPipe()
		if err != nil || racer.Start() != nil {
			t.Fatalf("%s did not start", racer)
		}
		bufio.NewScanner(output).Scan()
		_ = racer.Process.Kill()
		_ = racer.Wait()
	})
	if err == nil || !strings.Contains(err.Error(), "WARNING: DATA RACE") {
		t.Fatalf("got %v, want the detector's report", err)
	}
}
