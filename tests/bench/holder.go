package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"
)

// holder is a child process that takes memory away from the servers and the page cache.
type holder struct {
	command *exec.Cmd
	// lifeline is its input. It ends when that closes, and so with this process.
	lifeline io.Closer
	exited   chan struct{}
}

// holderVariable makes this program a holder. Its value is the megabytes to leave.
const holderVariable = "CAIRN_BENCH_LEAVE"

// holdMemory returns once only so many megabytes of the machine's memory are available.
func holdMemory(left int) (*holder, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	h := &holder{command: exec.Command(self), exited: make(chan struct{})}
	h.command.Env, h.command.Stderr = append(os.Environ(), fmt.Sprint(holderVariable, "=", left)), os.Stderr
	if h.lifeline, err = h.command.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := h.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := h.command.Start(); err != nil {
		return nil, err
	}
	var held int
	if _, err := fmt.Fscanln(output, &held); err != nil {
		return nil, fmt.Errorf("holding memory: %w", cmp.Or(h.command.Wait(), err))
	}
	go func() {
		_ = h.command.Wait() // Any end before release is a failure.
		close(h.exited)
	}()
	fmt.Printf("\nAnother process holds %d MB of memory, and %d MB are available.\n", held, availableMegabytes())
	return h, nil
}

func (h *holder) ended() bool {
	select {
	case <-h.exited:
		return true
	default:
		return false
	}
}

func (h *holder) release() {
	_ = h.lifeline.Close() // It is closed already if the holder has ended.
	<-h.exited
}

func availableMegabytes() int { return int(readCounters("/proc/meminfo")["MemAvailable"] / 1024) }

// holdIfAsked does not return in a holder.
func holdIfAsked() {
	left, err := strconv.Atoi(os.Getenv(holderVariable))
	if err != nil {
		return
	}
	go func() {
		held, err := takeMemory(left)
		if err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			os.Exit(1)
		}
		fmt.Println(held)
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// takeMemory returns the megabytes that it took, which are at most those that were spare at its start.
func takeMemory(left int) (held int, err error) {
	// If memory runs out, the kernel is to kill this process and no other.
	if err := os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0); err != nil {
		return 0, err
	}
	spare, swaps := availableMegabytes()-left, readCounters("/proc/meminfo")["SwapTotal"] > 0
	if spare < 0 {
		return 0, fmt.Errorf("less than %d MB of memory is available", left)
	}
	for {
		const mostAtOnce = 64
		megabytes := min(mostAtOnce, spare-held, availableMegabytes()-left)
		if megabytes <= 0 {
			return held, nil
		}
		memory, err := unix.Mmap(-1, 0, megabytes*megabyte, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		if err != nil {
			return held, err
		}
		if swaps {
			if err := unix.Mlock(memory); err != nil {
				return held, fmt.Errorf("turn swap off, or raise ulimit -l: %w", err)
			}
		}
		for at := 0; at < len(memory); at += os.Getpagesize() {
			memory[at] = 1
		}
		held += megabytes
	}
}
