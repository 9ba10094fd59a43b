package operating

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cairn/conf"
	"cairn/server"
	"cairn/tests/harness"
)

func expectReply(t *testing.T, conn *harness.Conn, want string) {
	t.Helper()
	if reply, err := conn.Receive(); err != nil || reply.String() != want {
		t.Fatalf("got %.100s (%v), want %.100s", reply, err, want)
	}
}

func TestTLSClientCertificates(t *testing.T) {
	s := harness.StartTLS(t)
	other := harness.IssueCertificate(t, "authority", nil)
	trusted, stranger := harness.IssueCertificate(t, "app", s.Authority), harness.IssueCertificate(t, "app", other)
	s.ExpectUser("default", trusted, 0)
	s.ExpectUser("", stranger, 0)
	s.ExpectUser("", nil, 0)
	s.Admin.Must("CONFIG", "SET", "tls-auth-clients", "optional", "tls-auth-clients-user", "CN")
	s.ExpectUser("", stranger, 0)
	s.ExpectUser("default", nil, 0)

	s.Admin.Must("ACL", "SETUSER", "app", "off", ">secret", "+acl")
	s.ExpectUser("default", trusted, 0)
	if got := s.Admin.Info("acl_access_denied_tls_cert"); got != "1" {
		t.Errorf("acl_access_denied_tls_cert is %s", got)
	}
	s.Admin.Must("ACL", "SETUSER", "app", "on")
	s.ExpectUser("app", trusted, 0)

	s.Admin.Must("CONFIG", "SET", "tls-ca-cert-file", "", "tls-ca-cert-dir", filepath.Dir(other.CertFile))
	s.ExpectUser("app", stranger, 0)
	s.ExpectUser("", trusted, 0)
	s.Admin.Must("CONFIG", "SET", "tls-auth-clients", "no", "tls-protocols", "TLSv1.3")
	s.ExpectUser("default", stranger, 0)
	s.ExpectUser("", nil, tls.VersionTLS12)
}

func TestTLSPipelinesAndBlocking(t *testing.T) {
	s := harness.StartTLS(t)
	silent := harness.Connect(t, "127.0.0.1:"+s.Port) // Its handshake holds up neither others nor the stop.
	conn, _ := s.ConnectTLS()
	const echoes = 2000
	value := strings.Repeat("v", 5000)
	var pipeline []byte
	for range echoes {
		pipeline = harness.AppendCommand(pipeline, "ECHO", value)
	}
	pipeline = append(pipeline, "BLPOP l 0.01\r\nBLPOP l 0\r\nPING\r\n"...)
	if _, err := conn.Write(pipeline); err != nil {
		t.Fatal(err)
	}
	for range echoes {
		expectReply(t, conn, strconv.Quote(value))
	}
	expectReply(t, conn, "nil[]")
	harness.Eventually(t, "the client blocks", func() bool { return s.Admin.Info("blocked_clients") == "1" })
	s.Admin.Must("RPUSH", "l", "x")
	expectReply(t, conn, `["l", "x"]`)
	expectReply(t, conn, "+PONG")

	s.Admin.Must("CONFIG", "SET", "maxclients", "2")
	refused, _ := s.ConnectTLS()
	expectReply(t, refused, "-ERR max number of clients reached")
	s.Stop()
	harness.ExpectDisconnected(t, silent)
}

func TestTLSReloadsOrRollsBack(t *testing.T) {
	s := harness.StartTLS(t)
	expectServer := func(want string) {
		t.Helper()
		if _, conn := s.ConnectTLS(); conn.ConnectionState().PeerCertificates[0].Subject.CommonName != want {
			t.Errorf("the server is not %s", want)
		}
	}
	earlier, _ := s.ConnectTLS()
	renewed := harness.IssueCertificate(t, "renewed", s.Authority)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	_, takenPort, _ := net.SplitHostPort(taken.Addr().String())
	for _, change := range [][]string{
		{"tls-cert-file", renewed.CertFile}, {"tls-key-file", "absent"}, {"tls-ca-cert-file", ""}, {"tls-ca-cert-file", renewed.KeyFile},
		{"tls-protocols", "SSLv3"}, {"tls-protocols", "TLSv1.1 TLSv1.3"}, {"tls-ciphers", "HIGH"},
		{"tls-cert-file", renewed.CertFile, "tls-key-file", renewed.KeyFile, "tls-port", takenPort},
	} {
		if reply := s.Admin.Do(append([]string{"CONFIG", "SET"}, change...)...); !reply.IsError() {
			t.Errorf("%q gave %s", change, reply)
		}
		expectServer("server")
	}
	for from, to := range map[string]string{renewed.CertFile: s.Own.CertFile, renewed.KeyFile: s.Own.KeyFile} {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	s.Admin.Must("CONFIG", "SET", "tls-cert-file", s.Own.CertFile)
	expectServer("renewed")
	s.Admin.Must("CONFIG", "SET", "tls-port", "0")
	s.Port = harness.UnusedPort(t)
	s.Admin.Must("CONFIG", "SET", "tls-port", s.Port)
	expectServer("renewed")
	if reply, err := earlier.Do("PING"); reply.Text != "PONG" {
		t.Errorf("an earlier connection got %s, %v", reply, err)
	}
}

func TestTLSNeedsACertificateToStart(t *testing.T) {
	expectStartFails(t, func(o *server.Options) { o.Config.TLS = conf.TLS{Port: 1} }, "tls-port needs tls-cert-file")
}
