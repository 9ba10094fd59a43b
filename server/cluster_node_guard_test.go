package server

import (
	"net"
	"testing"

	"cairn/conf"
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
		s, config := &Server{}, conf.Default()
		config.ProtectedMode, config.RequirePass = test.protected, test.password
		s.config.Store(config)
		if err := s.startAccess(config); err != nil {
			t.Fatal(err)
		}
		if err := (busGuard{s}).Admit(test.from, "", test.password); (err == nil) != test.admitted {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
