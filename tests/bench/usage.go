package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const megabyte = 1 << 20

// cpuTime is a process's user and system time, or 0 on a system without /proc.
func cpuTime(pid int) time.Duration {
	const userField, tick = 11, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, afterName, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(afterName)
	if len(fields) <= userField+1 {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[userField+1])
	return time.Duration(user+system) * tick
}

// takePeakRSS is a process's peak in MB since the last call, or 0 on a system without /proc.
func takePeakRSS(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	_, _ = fmt.Sscan(rest, &kilobytes)
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0) // Otherwise the peak is that since the start.
	return kilobytes / 1024
}

// eachFile visits a server's files, which may vanish meanwhile.
func eachFile(dir string, logs bool, visit func(path string) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && (logs || !isLog(path)) {
			err = visit(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// isLog knows the write-ahead logs of both servers, and the spare segment in cairn's folder of them.
func isLog(path string) bool {
	return filepath.Ext(path) == ".log" || filepath.Base(filepath.Dir(path)) == "log"
}

// diskUsed is the blocks of a server's files, in MB.
func diskUsed(dir string, logs bool) (used float64, err error) {
	err = eachFile(dir, logs, func(path string) error {
		var stat syscall.Stat_t
		err := syscall.Stat(path, &stat)
		used += float64(stat.Blocks) * 512 / megabyte
		return err
	})
	return used, err
}

// warm reads a server's data files into the page cache. Some virtual machines
// take idle pages out of it, however much memory is free.
func warm(dir string) error {
	return eachFile(dir, false, func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, file)
		return cmp.Or(err, file.Close())
	})
}

// keepEvicted drops a server's data files from the page cache, now and once a
// second. Dropped only once, they would be back before a step is half done.
func keepEvicted(dir string) (stop func(), err error) {
	evict := func(sync bool) error {
		return eachFile(dir, false, func(path string) error {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			if sync { // Dirty pages would stay.
				err = file.Sync()
			}
			return cmp.Or(err, dropPages(file), file.Close())
		})
	}
	if err := evict(true); err != nil {
		return nil, err
	}
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(time.Second):
				_ = evict(false) // It has worked once.
			}
		}
	}()
	return func() { close(stopped) }, nil
}
