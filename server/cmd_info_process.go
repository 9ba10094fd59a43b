package server

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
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
	r.text("redis_mode", r.server.store.Mode().String())
	r.text("os", runtime.GOOS+" "+runtime.GOARCH)
	r.number("arch_bits", strconv.IntSize)
	r.text("go_version", runtime.Version())
	r.number("process_id", int64(os.Getpid()))
	r.text("process_supervised", s.config.Load().Supervisor())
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
	used, resident := r.server.measureMemory()
	gauges := r.server.operations.gauges.values()
	r.size("used_memory", used)
	r.size("used_memory_rss", resident)
	r.size("used_memory_peak", gauges.peakMemory)
	r.number("used_memory_peak_time", gauges.peakTime.Unix())
	r.textf("used_memory_peak_perc", "%.2f%%", 100*float64(used)/float64(gauges.peakMemory))
	r.number("used_memory_startup", gauges.startupMemory)
	if total, err := memlimit.FromSystem(); err == nil {
		r.size("total_system_memory", int64(total))
	}
	r.size("maxmemory", r.server.config.Load().MaxMemory)
	r.text("maxmemory_policy", "noeviction")
	r.textf("mem_fragmentation_ratio", "%.2f", float64(resident)/float64(used))
	r.number("mem_fragmentation_bytes", resident-used)
	r.number("mem_clients_normal", r.server.measureClients().total)
	r.text("mem_allocator", "go")
	r.number("lazyfree_pending_objects", 0) // Nothing in memory waits to be freed.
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
	add := func(who int, suffix string) {
		var usage syscall.Rusage
		if syscall.Getrusage(who, &usage) == nil {
			r.textf("used_cpu_sys"+suffix, "%d.%06d", usage.Stime.Sec, usage.Stime.Usec)
			r.textf("used_cpu_user"+suffix, "%d.%06d", usage.Utime.Sec, usage.Utime.Usec)
		}
	}
	add(syscall.RUSAGE_SELF, "")
	add(syscall.RUSAGE_CHILDREN, "_children")
}
