package operating

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"cairn/server"
	"cairn/tests/harness"
)

func TestHandshake(t *testing.T) {
	cairn := harness.StartEmbedded(t)
	other, client := cairn.Connect().Must("CLIENT", "ID").Int(), cairn.Connect()
	client.Expect(fmt.Sprint(other+1), "CLIENT", "ID")
	greeting := func(protocol int) string {
		return fmt.Sprintf(`["server", "redis", "version", "8.8.0", "proto", %d, "id", %d, "mode", "standalone", "role", "master", "modules", []]`,
			protocol, other+1)
	}
	client.Expect(greeting(2), "HELLO")
	client.Expect("%"+greeting(3), "hello", "3", "setname", "worker", "auth", "default", "anything")
	client.Expect("%"+greeting(3), "HELLO")
	client.Expect(`"worker"`, "CLIENT", "GETNAME")
	client.Expect("+RESET", "RESET")
	client.Expect("nil", "CLIENT", "GETNAME")

	harness.SendRaw(t, client, "GET k\r\nHELLO 3\r\nGET k\r\nHELLO 2\r\nGET k\r\nQUIT\r\nPING\r\n")
	if got, want := harness.RepliesUntilClosed(t, client), "nil; %"+greeting(3)+"; null; "+greeting(2)+"; nil; +OK"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestTime(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	before := time.Now().UnixMicro()
	reply := client.Must("TIME")
	if got := reply.Items[0].Int()*1e6 + reply.Items[1].Int(); got < before || got > time.Now().UnixMicro() {
		t.Errorf("got %s, at %d", reply, before)
	}
}

func TestShutdownCommand(t *testing.T) {
	dir := harness.TempDir(t)
	process := harness.StartBinary(t, dir)
	client, bystander := harness.Connect(t, process.Address), harness.Connect(t, process.Address)
	bystander.Must("PING")
	harness.SendRaw(t, client, "SET before 1\r\nSHUTDOWN NOSAVE NOW\r\nSET after 1\r\n")
	if got := harness.RepliesUntilClosed(t, client) + harness.RepliesUntilClosed(t, bystander); got != "+OK" {
		t.Errorf("got %s", got)
	}
	harness.CheckDir(t, dir) // The directory is free as soon as the connection has closed.
	if err := process.Wait(); err != nil {
		t.Fatal(err)
	}
	harness.Connect(t, harness.StartBinary(t, dir).Address).Expect(`["before"]`, "KEYS", "*")
}

func TestGoRedis(t *testing.T) {
	port := harness.UnusedPort(t)
	cairn := harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.Bind = []string{"127.0.0.1"}
		o.Config.Port, _ = strconv.Atoi(port)
	})
	addresses := map[string]string{"tcp": "127.0.0.1:" + port, "unix": cairn.Address()}
	for network, address := range addresses {
		for _, protocol := range []int{2, 3} {
			t.Run(fmt.Sprint(network, " RESP", protocol), func(t *testing.T) {
				client := redis.NewClient(&redis.Options{Network: network, Addr: address, Protocol: protocol, DB: 5, ClientName: "app"})
				defer func() { _ = client.Close() }()
				useGoRedis(t, client)
			})
		}
	}
}

func useGoRedis(t *testing.T, client *redis.Client) {
	ctx := t.Context()
	_, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.FlushDB(ctx)
		p.Set(ctx, "s", "a\r\nb", 0)
		p.HSet(ctx, "h", "f", 1)
		p.SAdd(ctx, "set", "m")
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(want string) func(any, error) {
		return func(got any, err error) {
			t.Helper()
			if err != nil || fmt.Sprint(got) != want {
				t.Errorf("got %v, %v; want %s", got, err, want)
			}
		}
	}
	expect("a\r\nb")(client.Get(ctx, "s").Result())
	expect("map[f:1]")(client.HGetAll(ctx, "h").Result())
	expect("[m]")(client.SMembers(ctx, "set").Result())
	expect("app")(client.ClientGetName(ctx).Result())
	expect("[k]")(client.CommandGetKeys(ctx, "GET", "k").Result())
	info, err := client.InfoMap(ctx).Result()
	expect("keys=3,expires=0,avg_ttl=0,subexpiry=0")(info["Keyspace"]["db5"], err)
	commands, err := client.Command(ctx).Result()
	expect("true")(commands["get"] != nil && commands["get"].ReadOnly, err)
	if err := client.Get(ctx, "missing").Err(); !errors.Is(err, redis.Nil) {
		t.Errorf("a missing key gave %v", err)
	}
	if err := client.Get(ctx, "h").Err(); !redis.HasErrorPrefix(err, "WRONGTYPE") {
		t.Errorf("a hash gave %v", err)
	}
}

func TestShutdownLeavesNoGoroutines(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	cairn := harness.StartEmbedded(t)
	idle, midRequest, notReading, gone := cairn.Connect(), cairn.Connect(), cairn.Connect(), cairn.Connect()
	idle.Must("SET", "k", strings.Repeat("v", 4<<20))
	harness.SendRaw(t, midRequest, "*2\r\n$3\r\nGET")
	notReading.Send("GET", "k")
	gone.Send("GET", "k")
	_ = gone.Conn.Close()
	harness.Eventually(t, "both replies are made", func() bool { return strings.HasPrefix(idle.Info("cmdstat_get"), "calls=2,") })
	idle.Send("SHUTDOWN")
	harness.RepliesUntilClosed(t, idle)
	cairn.Stop()
}
