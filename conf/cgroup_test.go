package conf

import (
	"testing"
	"testing/fstest"
)

const (
	mountedV2 = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
	mountedV1 = "31 22 0:27 / /cpu rw - cgroup cgroup rw,cpu\n32 22 0:28 / /mem rw - cgroup cgroup rw,memory\n"
	unlimited = "9223372036854771712\n"
)

func machineWith(mounts, membership string, contents files) fstest.MapFS {
	machine := fstest.MapFS{"proc/self/mountinfo": {Data: []byte(mounts)}, "proc/self/cgroup": {Data: []byte(membership)}}
	for name, content := range contents {
		machine[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return machine
}

func TestTheLowestCgroupLimitCounts(t *testing.T) {
	for name, c := range map[string]struct {
		mounts, membership string
		contents           files
		want               uint64
	}{
		"own":       {mountedV2, "0::/a/b\n", files{"cg/a/b/memory.max": "100\n", "cg/a/memory.max": "200\n"}, 100},
		"parent":    {mountedV2, "0::/a/b\n", files{"cg/a/b/memory.max": "max\n", "cg/a/memory.max": "200\n", "cg/a/c/memory.max": "1\n"}, 200},
		"high":      {mountedV2, "0::/a/b\n", files{"cg/a/b/memory.max": "300\n", "cg/a/memory.high": "250\n"}, 250},
		"container": {mountedV2, "0::/\n", files{"cg/memory.max": "400\n", "cg/memory.high": "max\n", "cg/memory.stat": "anon 1\n"}, 400},
		"none":      {mountedV2, "0::/a\n", files{"cg/a/memory.max": "max\n"}, 0},
		"outside":   {mountedV2, "0::/../a\n", files{"cg/memory.max": "1\n", "cg/a/memory.max": "1\n"}, 0},
		"no cgroup": {"", "", nil, 0},
		"version 1 parent": {mountedV1 + mountedV2, "3:cpu:/c\n2:memory:/a/b\n0::/\n", files{
			"mem/a/b/memory.limit_in_bytes": unlimited, "mem/a/memory.limit_in_bytes": "500\n", "mem/c/memory.limit_in_bytes": "1\n",
		}, 500},
		"version 1 container": {`32 22 0:28 /pod/one /my\040mem ro - cgroup cgroup rw,memory`, "2:memory:/pod/one\n", files{
			"my mem/memory.limit_in_bytes": unlimited, "my mem/memory.stat": "cache 1\nhierarchical_memory_limit 600\n",
		}, 600},
		"another's mount": {"32 22 0:28 /pod /cg ro - cgroup2 cgroup2 rw", "0::/pod2\n", files{"cg/memory.max": "1\n"}, 0},
	} {
		got, err := cgroupMemoryLimit(machineWith(c.mounts, c.membership, c.contents))
		if got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, c.want)
		}
	}
}

func FuzzCgroupFiles(f *testing.F) {
	f.Add(mountedV1+mountedV2, "2:memory:/a\n0::/a/b\n")
	f.Fuzz(func(t *testing.T, mounts, membership string) {
		if got, err := cgroupMemoryLimit(machineWith(mounts, membership, files{"cg/a/memory.max": "7\n"})); err == nil && got != 7 {
			t.Errorf("got %d", got)
		}
	})
}
