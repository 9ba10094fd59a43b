package main

import (
	"bytes"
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

// cpuTime is the user and system time of a process and of its finished children, or 0 on a system without /proc.
func cpuTime(pid int) (total time.Duration) {
	const firstTimeField, timeFields, tick = 11, 4, 10 * time.Millisecond
	if fields := processStat(pid); len(fields) >= firstTimeField+timeFields {
		for _, ticks := range fields[firstTimeField:][:timeFields] {
			total += time.Duration(number(ticks)) * tick
		}
	}
	return total
}

// processStat is the fields of /proc/PID/stat that follow the program's name.
func processStat(pid int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

// children are the processes whose parent this one is.
func children(parent int) (pids []int) {
	const parentField = 1
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if fields := processStat(pid); len(fields) > parentField && fields[parentField] == strconv.Itoa(parent) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// readCounters reads a file of /proc with lines such as "name: 12 kB". There are none if it is missing.
func readCounters(path string) map[string]float64 {
	text, _ := os.ReadFile(path)
	counters := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 1 {
			counters[strings.TrimSuffix(words[0], ":")] = number(words[1])
		}
	}
	return counters
}

// takePeakRSS is a process's peak in MB since the last call, or 0 on a system without /proc.
func takePeakRSS(pid int) float64 {
	kilobytes := readCounters(fmt.Sprintf("/proc/%d/status", pid))["VmHWM"]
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

// syncFiles writes a server's dirty pages to the disk.
func syncFiles(dir string) error {
	return eachFile(dir, true, func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return cmp.Or(file.Sync(), file.Close())
	})
}
