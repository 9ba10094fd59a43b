package harness

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is a server program that listens on loopback.
type Process struct {
	Address string
	LogPath string // Its standard output and error.
	command *exec.Cmd
	exited  chan struct{}
	err     error
}

// FreePort returns a loopback port that nothing listens on. It leaves a closed connection there. While that
// lingers, a server can listen on the port, but the system hands it to no other test that asks for a free one.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer func() { _ = listener.Close() }()
	caller, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return "", err
	}
	defer func() { _ = caller.Close() }()
	accepted, err := listener.Accept()
	if err != nil {
		return "", err
	}
	// The end that closes first is the one that lingers.
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), accepted.Close()
}

// Launch starts cairn, Redis or Kvrocks, which take the same flags, on a free
// loopback port with its files in dir. It returns once the server answers, and has loaded any files.
func Launch(program, dir string, args ...string) (*Process, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	return LaunchAt(port, program, dir, args...)
}

// LaunchAt is Launch on a port that FreePort has given, for a server that is to keep its address.
func LaunchAt(port, program, dir string, args ...string) (*Process, error) {
	p := &Process{Address: "127.0.0.1:" + port, LogPath: filepath.Join(dir, "output.log"), exited: make(chan struct{})}
	log, err := os.Create(p.LogPath)
	if err != nil {
		return nil, err
	}
	p.command = exec.Command(program, append(args, "--bind", "127.0.0.1", "--port", port, "--dir", dir)...)
	p.command.Stdout, p.command.Stderr, p.command.SysProcAttr = log, log, dieWithParent()
	if err := cmp.Or(p.command.Start(), log.Close()); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.command.Wait()
		close(p.exited)
	}()
	for deadline := time.Now().Add(patience); !p.answers(); time.Sleep(5 * time.Millisecond) {
		if p.hasExited() || time.Now().After(deadline) {
			p.Kill()
			output, _ := os.ReadFile(p.LogPath)
			return nil, fmt.Errorf("%s did not start:\n%s", program, output)
		}
	}
	return p, nil
}

func (p *Process) answers() bool {
	conn, err := Dial(p.Address)
	if err != nil {
		return false
	}
	reply, err := conn.Do("PING")
	return cmp.Or(err, conn.Close()) == nil && !strings.HasPrefix(reply.Text, "LOADING Redis is loading")
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// PID is the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Wait returns how the process ended.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
		return p.err
	case <-time.After(patience):
		p.Kill()
		return errors.New("the server did not stop")
	}
}

// Stop sends SIGTERM and waits.
func (p *Process) Stop() error {
	_ = p.command.Process.Signal(syscall.SIGTERM) // It may have ended already.
	return p.Wait()
}

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // It may have ended already.
	<-p.exited
}

// StartRedis starts the Redis 8.8 that judges cairn's behaviour.
func StartRedis(t testing.TB, args ...string) *Process {
	t.Helper()
	p, err := Launch(Tool(t, "redis-server"), TempDir(t), append([]string{"--save", ""}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}
