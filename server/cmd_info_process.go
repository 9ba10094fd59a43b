package server

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"syscall"
	"time"
)

func init() {
	addInfo("Server", serverInfo)
	addInfo("Memory", memoryInfo)
	addInfo("CPU", cpuInfo)
}

func serverInfo(r *infoReport) {
	s := r.server
	r.text("redis_version", redisVersion)
	r.text("cairn_version", Version)
	r.text("redis_mode", "standalone")
	r.text("os", runtime.GOOS+" "+runtime.GOARCH)
	r.number("arch_bits", strconv.IntSize)
	r.text("go_version", runtime.Version())
	r.number("process_id", int64(os.Getpid()))
	r.text("run_id", s.stats.runID)
	r.number("tcp_port", int64(s.config.Load().Port))
	r.number("server_time_usec", time.Now().UnixMicro())
	r.number("uptime_in_seconds", int64(s.uptime()/time.Second))
	r.number("uptime_in_days", int64(s.uptime()/(24*time.Hour)))
	if path, err := os.Executable(); err == nil {
		r.text("executable", path)
	}
	r.text("config_file", s.config.Load().File)
}

func memoryInfo(r *infoReport) {
	if resident, private, err := residentBytes(); err == nil {
		r.size("used_memory", private)
		r.size("used_memory_rss", resident)
	} else {
		r.size("used_memory", runtimeBytes())
	}
	r.size("maxmemory", r.server.config.Load().MaxMemory)
	r.text("maxmemory_policy", "noeviction")
	r.number("mem_go_runtime", runtimeBytes())
	r.number("mem_large_replies", r.server.replies.Used.Load())
}

// residentBytes works on Linux. Private leaves out mapped files, such as the program itself.
func residentBytes() (resident, private int64, err error) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, 0, err
	}
	var mapped, shared int64
	_, err = fmt.Sscan(string(text), &mapped, &resident, &shared)
	page := int64(os.Getpagesize())
	return resident * page, (resident - shared) * page, err
}

// runtimeBytes is what Go holds of the system's memory.
func runtimeBytes() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

func cpuInfo(r *infoReport) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		r.textf("used_cpu_sys", "%d.%06d", usage.Stime.Sec, usage.Stime.Usec)
		r.textf("used_cpu_user", "%d.%06d", usage.Utime.Sec, usage.Utime.Usec)
	}
}
