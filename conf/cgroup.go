package conf

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupMount is a place where a hierarchy of cgroups that limits memory, or a part of it, is mounted.
type cgroupMount struct {
	top, point string // The cgroup top is the folder point.
	version2   bool
}

// cgroupMemoryLimit returns the lowest limit on the process's cgroup and on those above it,
// in either version of cgroups. Root is the machine's file system.
func cgroupMemoryLimit(root fs.FS) (uint64, error) {
	var limits []uint64
	for _, mount := range cgroupMounts(root) {
		own, isMember := ownCgroup(root, mount.version2)
		below, isVisible := strings.CutPrefix(own+"/", strings.TrimSuffix(mount.top, "/")+"/")
		if !isMember || !isVisible || slices.Contains(strings.Split(below, "/"), "..") {
			continue
		}
		for below = path.Clean("/" + below); ; below = path.Dir(below) {
			if limits = append(limits, limitsIn(root, path.Join(mount.point, below))...); below == "/" {
				break
			}
		}
	}
	if len(limits) == 0 {
		return 0, errors.New("no cgroup limits memory")
	}
	return slices.Min(limits), nil
}

// linesOf takes an absolute path. A file that cannot be read has no lines.
func linesOf(root fs.FS, name string) []string {
	content, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return strings.Split(string(content), "\n")
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func cgroupMounts(root fs.FS) (mounts []cgroupMount) {
	for _, line := range linesOf(root, "/proc/self/mountinfo") {
		before, after, _ := strings.Cut(line, " - ")
		place, system := strings.Split(before, " "), strings.Split(after, " ")
		if len(place) < 5 || len(system) < 3 {
			continue
		}
		if system[0] == "cgroup2" || system[0] == "cgroup" && listsMemory(system[2]) {
			mounts = append(mounts, cgroupMount{mountEscapes.Replace(place[3]), mountEscapes.Replace(place[4]), system[0] == "cgroup2"})
		}
	}
	return mounts
}

func listsMemory(controllers string) bool {
	return slices.Contains(strings.Split(controllers, ","), "memory")
}

func ownCgroup(root fs.FS, version2 bool) (name string, found bool) {
	for _, line := range linesOf(root, "/proc/self/cgroup") {
		fields := strings.SplitN(line, ":", 3) // The hierarchy's number, its controllers and the cgroup.
		if len(fields) == 3 && (version2 && fields[0] == "0" || !version2 && listsMemory(fields[1])) {
			return fields[2], true
		}
	}
	return "", false
}

// limitsIn reads one cgroup's files. Version 1 also tells of the limits above, which a container cannot see.
func limitsIn(root fs.FS, folder string) (limits []uint64) {
	for name, label := range map[string]string{
		"memory.max": "", "memory.high": "", "memory.limit_in_bytes": "", "memory.stat": "hierarchical_memory_limit ",
	} {
		for _, line := range linesOf(root, path.Join(folder, name)) {
			number, isLimit := strings.CutPrefix(line, label)
			if limit, err := strconv.ParseUint(number, 10, 64); isLimit && err == nil {
				limits = append(limits, limit)
			}
		}
	}
	return limits
}
