package role

import (
	"log/slog"
	"net"
	"testing"

	"cairn/conf"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/lifetime"
)

func TestTheBusFollowsProtectedMode(t *testing.T) {
	remote := net.IPv4(192, 0, 2, 1)
	for _, test := range []struct {
		protected bool
		password  string
		from      net.IP
		admitted  bool
	}{
		{true, "", net.IPv6loopback, true}, {true, "", remote, false}, {false, "", remote, true}, {true, "secret", remote, true},
	} {
		config := conf.Default()
		config.ProtectedMode, config.RequirePass = test.protected, test.password
		table := command.NewTable()
		e, err := executor.New(table, conf.NewLive(config), slog.Default(), lifetime.Begin())
		if err != nil {
			t.Fatal(err)
		}
		if err := (busGuard{executor: e}).Admit(test.from, "", test.password); (err == nil) != test.admitted {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
