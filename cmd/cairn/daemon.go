package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

const (
	// daemonVariable marks the background process. Its file descriptor 3 is a
	// pipe to the parent, for readyMessage or the cause of a failure.
	daemonVariable = "_CAIRN_DAEMON"
	readyMessage   = "ready"
)

// daemonize runs the program again in a session of its own, since Go cannot
// fork. It returns once that server is ready, or has failed.
func daemonize(args []string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	child := exec.Command(program, args...)
	child.Env = append(os.Environ(), daemonVariable+"=1")
	child.ExtraFiles = []*os.File{writer}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmp.Or(child.Start(), writer.Close()); err != nil {
		return errors.Join(err, reader.Close())
	}
	message, err := io.ReadAll(reader)
	if err = cmp.Or(err, reader.Close()); err != nil || string(message) == readyMessage {
		return err
	}
	_ = child.Wait() // The message or the state says more.
	return errors.New(cmp.Or(string(message), fmt.Sprint("the server ended before it was ready: ", child.ProcessState)))
}

// parentProcess is the process that waits in daemonize.
type parentProcess struct{ pipe *os.File }

// waitingParent returns nil in a process that daemonize did not start.
func waitingParent() *parentProcess {
	if os.Getenv(daemonVariable) == "" {
		return nil
	}
	return &parentProcess{os.NewFile(3, "parent")}
}

// tell lets the parent go. Only the first message reaches it.
func (p *parentProcess) tell(message string) {
	if p != nil {
		_, _ = p.pipe.WriteString(message) // A parent that has left needs no answer.
		_ = p.pipe.Close()
	}
}
