package status

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"cairn/server/version"
)

func serverInfo(r *report) {
	s := r.Reporter
	r.Text("redis_version", version.Redis)
	r.Text("cairn_version", version.Cairn)
	r.Text("redis_mode", r.Executor.Store.Mode().String())
	r.Text("os", runtime.GOOS+" "+runtime.GOARCH)
	r.Number("arch_bits", strconv.IntSize)
	r.Text("go_version", runtime.Version())
	r.Number("process_id", int64(os.Getpid()))
	r.Text("process_supervised", s.Executor.Config.Load().Supervisor())
	r.Text("run_id", s.runID)
	r.Number("tcp_port", int64(s.Executor.Config.Load().Port))
	r.Number("server_time_usec", time.Now().UnixMicro())
	r.Number("uptime_in_seconds", int64(s.Executor.Life.Uptime()/time.Second))
	r.Number("uptime_in_days", int64(s.Executor.Life.Uptime()/(24*time.Hour)))
	if path, err := os.Executable(); err == nil {
		r.Text("executable", path)
	}
	r.Text("config_file", s.Executor.Config.Load().File)
}

func memoryInfo(r *report) {
	used, resident := r.MeasureMemory()
	gauges := r.Gauges()
	r.size("used_memory", used)
	r.size("used_memory_rss", resident)
	r.size("used_memory_peak", gauges.PeakMemory)
	r.Number("used_memory_peak_time", gauges.peakTime.Unix())
	r.Textf("used_memory_peak_perc", "%.2f%%", 100*float64(used)/float64(gauges.PeakMemory))
	r.Number("used_memory_startup", gauges.StartupMemory)
	if total, err := memlimit.FromSystem(); err == nil {
		r.size("total_system_memory", int64(total))
	}
	r.size("maxmemory", r.Executor.Config.Load().StatedMemory())
	r.Text("maxmemory_policy", "noeviction")
	r.Number("allocator_allocated", liveHeapBytes())
	r.Textf("mem_fragmentation_ratio", "%.2f", float64(resident)/float64(used))
	r.Number("mem_fragmentation_bytes", resident-used)
	r.Number("mem_clients_normal", r.MeasureClients().Total)
	r.Text("mem_allocator", "go")
	r.Number("lazyfree_pending_objects", 0) // Nothing in memory waits to be freed.
	r.Number("mem_go_runtime", runtimeBytes())
	r.Number("mem_large_replies", r.Executor.Replies.Used.Load())
	scripts := r.Scripts.Stats()
	r.Number("used_memory_scripts_eval", scripts.Bytes)
	r.Number("number_of_cached_scripts", scripts.Scripts)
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

// liveHeapBytes is what Go's last collection found in use.
func liveHeapBytes() int64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}

func cpuInfo(r *report) {
	add := func(who int, suffix string) {
		var usage syscall.Rusage
		if syscall.Getrusage(who, &usage) == nil {
			r.Textf("used_cpu_sys"+suffix, "%d.%06d", usage.Stime.Sec, usage.Stime.Usec)
			r.Textf("used_cpu_user"+suffix, "%d.%06d", usage.Utime.Sec, usage.Utime.Usec)
		}
	}
	add(syscall.RUSAGE_SELF, "")
	add(syscall.RUSAGE_CHILDREN, "_children")
}

// ForeignBytes is about how much of the process's private memory is not Go's, or 0 if that is not known.
func ForeignBytes() int64 {
	_, private, _ := residentBytes() // It is 0 after an error.
	return max(0, private-runtimeBytes())
}
