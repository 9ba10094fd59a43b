package limits

import (
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

const lowSpace = "-OOM command not allowed when the disk is nearly full. Delete keys or free space."

// fillUntilRefused sets the keys from first on, and returns the number of the one that was refused.
func fillUntilRefused(t *testing.T, client *harness.Client, first int) int {
	t.Helper()
	for n := first; n < first+20_000; n++ {
		if reply := workload.SetBulky(client, n); reply.IsError() {
			if got := reply.String(); got != lowSpace && got != harness.NoSpace {
				t.Fatalf("key %d: %s", n, got)
			}
			return n
		}
	}
	t.Fatal("no write was refused")
	return 0
}

// requireFillingAndFreeing needs a server on an empty volume of 40 MB.
func requireFillingAndFreeing(t *testing.T, client *harness.Client) {
	t.Helper()
	workload.SetPatiently(t, client, 0, 1200)
	count := fillUntilRefused(t, client, 1200)
	workload.RequireBulky(t, client, 0, count)
	for n := range count * 3 / 4 {
		client.Expect("1", "DEL", workload.BulkyKey(n))
	}
	workload.SetPatiently(t, client, count, count+count/2)
	workload.RequireBulky(t, client, count*3/4, count+count/2)
	fillUntilRefused(t, client, 2*count)
	client.Expect("+OK", "FLUSHALL")
	workload.SetPatiently(t, client, 0, 1200)
}

func TestDeletingMakesRoomOnAFullDisk(t *testing.T) {
	t.Parallel()
	cairn, _ := harness.StartOnVolume(t, 40<<20)
	requireFillingAndFreeing(t, cairn.Connect())
}

// The cases are those in which Redis 8.8 says OOM, or does not.
func TestLowSpaceRefusesWhatRedisDoesWithoutMemory(t *testing.T) {
	t.Parallel()
	port := harness.UnusedPort(t)
	cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace, func(o *server.Options) {
		o.Config.Bind = []string{"127.0.0.1"}
		o.Config.MetricsPort, _ = strconv.Atoi(port)
	})
	client, queuer := cairn.Connect(), cairn.Connect()
	harness.AttemptAll(client, "RPUSH list a b c", "SET s 1", "SET brief 1")
	harness.AttemptAll(queuer, "MULTI", "DEL s", "SET k 1")
	client.Must("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function() return 1 end)")
	volume.Leave(600 << 10)
	harness.AwaitInfo(t, client, "disk_status", "low")
	harness.RequireMatch(t, "^503.*\nthe disk is nearly full", harness.HTTPGet(port, "/healthz"))
	harness.RequireMatch(t, "\ncairn_disk_low 1\n", harness.HTTPGet(port, "/metrics"))

	queuer.Expect("-EXECABORT Transaction discarded because of: "+lowSpace[1:], "EXEC")
	const set = "return redis.pcall('set', 'k', 1)"
	for _, step := range [][]string{
		{lowSpace, "SET", "k", "1"}, {lowSpace, "RPUSH", "list", "d"}, {lowSpace, "FCALL", "f", "0"},
		{`"a"`, "LPOP", "list"}, {"+OK", "LTRIM", "list", "0", "0"}, {"1", "PEXPIRE", "brief", "1"}, {"0", "PUBLISH", "c", "m"},
		{"+OK", "MULTI"}, {lowSpace, "SET", "k", "1"}, {"-EXECABORT Transaction discarded because of previous errors.", "EXEC"},
		{"+OK", "MULTI"}, {"+QUEUED", "GET", "s"}, {"+QUEUED", "UNLINK", "s"}, {`["1", 1]`, "EXEC"},
		{lowSpace, "EVAL", set, "0"},
		{lowSpace, "EVAL", "redis.call('publish', 'c', 'm') " + set, "0"},
		{lowSpace, "EVAL", "#!lua\nreturn 1", "0"},
		{"1", "EVAL", "#!lua flags=no-writes\nreturn 1", "0"},
		{"+OK", "EVAL", "#!lua flags=allow-oom\n" + set, "0"},
		{"+OK", "EVAL", "redis.call('del', 'missing') " + set, "0"},
	} {
		client.Expect(step[0], step[1:]...)
	}
	harness.AwaitInfo(t, client, "expired_keys", "1")

	volume.Leave(harness.PlentyOfSpace)
	harness.AwaitInfo(t, client, "disk_status", "ok")
	client.Expect("+OK", "SET", "k", "2")
	harness.RequireMatch(t, "^200", harness.HTTPGet(port, "/healthz"))
}

func TestOneWriteCannotFillTheDisk(t *testing.T) {
	t.Parallel()
	cairn, _ := harness.StartOnVolume(t, 12<<20)
	client := cairn.Connect()
	client.Expect(harness.NoSpace, "SET", "huge", workload.Noise(0, 13<<20))
	client.Expect("0", "EXISTS", "huge")
	workload.SetPatiently(t, client, 0, 100)
}

func TestAnotherProgramTakesAllSpace(t *testing.T) {
	t.Parallel()
	cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace)
	client := cairn.Connect()
	workload.SetPatiently(t, client, 0, 1500)
	volume.Leave(0)
	count := fillUntilRefused(t, client, 1500)
	workload.RequireBulky(t, client, 0, count)
	client.Expect("1", "DEL", workload.BulkyKey(0))
	volume.Leave(harness.PlentyOfSpace)
	workload.SetPatiently(t, client, count, count+1000)
	cairn.Restart()
	workload.RequireBulky(t, cairn.Connect(), 1, count+1000)
}

func TestStartOnAFullDisk(t *testing.T) {
	t.Parallel()
	cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace)
	workload.SetPatiently(t, cairn.Connect(), 0, 1000)
	for range 2 { // The second start has no ballast but its own.
		cairn.Stop()
		volume.Leave(0)
		cairn.Start()
		workload.RequireBulky(t, cairn.Connect(), 0, 1000)
	}
	client := cairn.Connect()
	client.Expect("+OK", "FLUSHALL")
	workload.SetPatiently(t, client, 0, 200)
}

// Here the file system reports room, as it does when another program fills it between two looks.
func TestEachKindOfFileOutlastsAShortage(t *testing.T) {
	t.Parallel()
	for _, file := range []struct {
		name  string
		cause syscall.Errno
		times int64 // More than there is ballast to give up.
	}{
		{"log/spare", syscall.ENOSPC, 5}, {".log", syscall.ENOSPC, 5}, {"scratch/checkpoint", syscall.ENOSPC, 2},
		{"tables/0", syscall.ENOSPC, 2}, {"MANIFEST", syscall.EDQUOT, 5}, {"log/spare", syscall.EMFILE, 5},
	} {
		t.Run(file.name, func(t *testing.T) {
			t.Parallel()
			cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory })
			client, reader := cairn.Connect(), cairn.Connect()
			workload.SetPatiently(t, client, 0, 20)
			var failures atomic.Int64
			volume.Inject(func(op errorfs.Op) error {
				writes := op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt
				if writes && strings.Contains(op.Path, file.name) && failures.Add(1) <= file.times {
					return file.cause
				}
				return nil
			})
			count := 20
			for ; failures.Load() < file.times; count++ {
				workload.SetPatiently(t, client, count, count+1)
				workload.SetPatiently(t, client, count%20, count%20+1) // Overlapping tables call for compactions.
			}
			workload.RequireBulky(t, reader, 0, count)
			cairn.Restart()
			workload.RequireBulky(t, cairn.Connect(), 0, count)
		})
	}
}

func TestSortWithoutSpaceFailsAlone(t *testing.T) {
	t.Parallel()
	cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory })
	client := cairn.Connect()
	for n := range 200 {
		client.Must("ZADD", "scores", strconv.Itoa(n), workload.Noise(n, 1000))
	}
	volume.Inject(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWriteAt && strings.Contains(op.Path, "scratch/sort") {
			return syscall.ENOSPC
		}
		return nil
	})
	client.Expect(harness.NoSpace, "ZUNIONSTORE", "sorted", "2", "scores", "scores")
	client.Expect("0", "EXISTS", "sorted")
	volume.Inject(func(errorfs.Op) error { return nil })
	client.Expect("200", "ZUNIONSTORE", "sorted", "2", "scores", "scores")
}

// The backlog's setting is far larger than the volume. A writer may outrun compactions for a moment.
func TestChurnDoesNotFillASmallVolume(t *testing.T) {
	t.Parallel()
	cairn, _ := harness.StartOnVolume(t, 100<<20)
	client := cairn.Connect()
	for n := range 4000 {
		harness.Eventually(t, "a write is taken", func() bool {
			return !client.Do("SET", workload.BulkyKey(n*7%200), workload.Noise(n, 5*workload.BulkyBytes)).IsError()
		})
	}
}

func TestPoppingMakesRoomOnAFullDisk(t *testing.T) {
	t.Parallel()
	cairn, _ := harness.StartOnVolume(t, 30<<20)
	client, count := cairn.Connect(), 0
	push := func() bool { return !client.Do("RPUSH", "queue", workload.Noise(count, workload.BulkyBytes)).IsError() }
	for push() {
		count++
	}
	for n := range count / 2 {
		if client.Must("LPOP", "queue").Text != workload.Noise(n, workload.BulkyBytes) {
			t.Fatalf("element %d is wrong", n)
		}
	}
	for range count / 4 {
		harness.Eventually(t, "a push is taken", push)
	}
}

func TestStartOnAFullDiskAfterACrash(t *testing.T) {
	t.Parallel()
	crashed, _ := harness.StartOnVolume(t, harness.PlentyOfSpace)
	workload.SetPatiently(t, crashed.Connect(), 0, 500)
	// Under this budget the replay calls for a checkpoint, which has no room.
	cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace, func(o *server.Options) { o.Config.MaxMemory = 16 << 20 })
	cairn.Stop()
	harness.CopyData(t, crashed.Options.Config.Dir, cairn.Options.Config.Dir)
	volume.Leave(0)
	cairn.Start()
	client := cairn.Connect()
	workload.RequireBulky(t, client, 0, 500)
	volume.Leave(harness.PlentyOfSpace)
	workload.SetPatiently(t, client, 500, 600)
}

func TestReplicaWaitsForSpace(t *testing.T) {
	t.Parallel()
	var volume *harness.Volume
	primary, replica := peers.StartPeer(t), peers.StartPeer(t, func(o *server.Options) {
		volume = harness.NewVolume(o.Config.Dir, harness.PlentyOfSpace)
		o.FS = volume
	})
	peers.Follow(replica.Client, primary.TCPAddress)
	primary.Must("SET", "k", "old")
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	volume.Leave(0)
	harness.AwaitInfo(t, replica.Client, "disk_status", "low")
	writer := primary.Connect()
	writer.Send("SET", "k", workload.Noise(0, 8<<20))
	harness.Eventually(t, "the primary has the write", func() bool { return harness.InfoNumber(primary.Client, "log_end") > 8<<20 })
	replica.Expect(`"old"`, "GET", "k")
	volume.Leave(harness.PlentyOfSpace)
	writer.Receive()
	// The share of the disk for long replies follows the free space only at intervals.
	harness.Eventually(t, "the long value can be read", func() bool { return len(peers.Ask(replica.TCPAddress, "GET", "k")) >= 8<<20 })
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
}
