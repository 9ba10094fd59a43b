package tests

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/conf"
	"cairn/server"
	"cairn/tests/harness"
)

// identity is a certificate for loopback, and its files.
type identity struct {
	tls.Certificate
	certFile, keyFile string
}

// issue makes an authority if signer is nil.
func issue(t *testing.T, name string, signer *identity) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: signer == nil, BasicConstraintsValid: true,
	}
	if signer == nil {
		signer = &identity{Certificate: tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	id := &identity{certFile: filepath.Join(dir, "0123abcd.0"), keyFile: filepath.Join(dir, "key")}
	writeFile(t, id.certFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	writeFile(t, id.keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	if id.Certificate, err = tls.LoadX509KeyPair(id.certFile, id.keyFile); err != nil {
		t.Fatal(err)
	}
	return id
}

type tlsServer struct {
	*harness.Embedded
	t              *testing.T
	admin          *harness.Client // On the Unix socket.
	authority, own *identity
	port           string
}

func startTLS(t *testing.T) *tlsServer {
	s := &tlsServer{t: t, authority: issue(t, "authority", nil), port: freePort(t)}
	s.own = issue(t, "server", s.authority)
	s.Embedded = harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.Bind = []string{"127.0.0.1"}
		settings := &o.Config.TLS
		settings.Port, _ = strconv.Atoi(s.port)
		settings.CertFile, settings.KeyFile, settings.CACertFile = s.own.certFile, s.own.keyFile, s.authority.certFile
	})
	s.admin = s.Connect()
	return s
}

// dial offers the client's certificate, if there is one, whoever signed it.
func (s *tlsServer) dial(client *identity, maxVersion uint16) (*tls.Conn, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), MaxVersion: maxVersion}
	config.RootCAs.AddCert(s.authority.Leaf)
	if client != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &client.Certificate, nil }
	}
	conn, err := tls.Dial("tcp", "127.0.0.1:"+s.port, config)
	if err == nil {
		s.t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (s *tlsServer) connect() (*harness.Conn, *tls.Conn) {
	s.t.Helper()
	conn, err := s.dial(issue(s.t, "client", s.authority), 0)
	if err != nil {
		s.t.Fatal(err)
	}
	return harness.Wrap(conn), conn
}

// expectUser takes "" for a client that is turned away.
func (s *tlsServer) expectUser(want string, client *identity, maxVersion uint16) {
	s.t.Helper()
	var reply harness.Reply
	conn, err := s.dial(client, maxVersion)
	if err == nil {
		reply, err = harness.Wrap(conn).Do("ACL", "WHOAMI")
	}
	if reply.Text != want {
		s.t.Errorf("got %q (%v), want %q", reply.Text, err, want)
	}
}

func expectReply(t *testing.T, conn *harness.Conn, want string) {
	t.Helper()
	if reply, err := conn.Receive(); err != nil || reply.String() != want {
		t.Fatalf("got %.100s (%v), want %.100s", reply, err, want)
	}
}

func TestTLSClientCertificates(t *testing.T) {
	s := startTLS(t)
	other := issue(t, "authority", nil)
	trusted, stranger := issue(t, "app", s.authority), issue(t, "app", other)
	s.expectUser("default", trusted, 0)
	s.expectUser("", stranger, 0)
	s.expectUser("", nil, 0)
	s.admin.Must("CONFIG", "SET", "tls-auth-clients", "optional", "tls-auth-clients-user", "CN")
	s.expectUser("", stranger, 0)
	s.expectUser("default", nil, 0)

	s.admin.Must("ACL", "SETUSER", "app", "off", ">secret", "+acl")
	s.expectUser("default", trusted, 0)
	if got := s.admin.Info("acl_access_denied_tls_cert"); got != "1" {
		t.Errorf("acl_access_denied_tls_cert is %s", got)
	}
	s.admin.Must("ACL", "SETUSER", "app", "on")
	s.expectUser("app", trusted, 0)

	s.admin.Must("CONFIG", "SET", "tls-ca-cert-file", "", "tls-ca-cert-dir", filepath.Dir(other.certFile))
	s.expectUser("app", stranger, 0)
	s.expectUser("", trusted, 0)
	s.admin.Must("CONFIG", "SET", "tls-auth-clients", "no", "tls-protocols", "TLSv1.3")
	s.expectUser("default", stranger, 0)
	s.expectUser("", nil, tls.VersionTLS12)
}

func TestTLSPipelinesAndBlocking(t *testing.T) {
	s := startTLS(t)
	silent := harness.Connect(t, "127.0.0.1:"+s.port) // Its handshake holds up neither others nor the stop.
	conn, _ := s.connect()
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
	harness.Eventually(t, "the client blocks", func() bool { return s.admin.Info("blocked_clients") == "1" })
	s.admin.Must("RPUSH", "l", "x")
	expectReply(t, conn, `["l", "x"]`)
	expectReply(t, conn, "+PONG")

	s.admin.Must("CONFIG", "SET", "maxclients", "2")
	refused, _ := s.connect()
	expectReply(t, refused, "-ERR max number of clients reached")
	s.Stop()
	expectDisconnected(t, silent)
}

func TestTLSReloadsOrRollsBack(t *testing.T) {
	s := startTLS(t)
	expectServer := func(want string) {
		t.Helper()
		if _, conn := s.connect(); conn.ConnectionState().PeerCertificates[0].Subject.CommonName != want {
			t.Errorf("the server is not %s", want)
		}
	}
	earlier, _ := s.connect()
	renewed := issue(t, "renewed", s.authority)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	_, takenPort, _ := net.SplitHostPort(taken.Addr().String())
	for _, change := range [][]string{
		{"tls-cert-file", renewed.certFile}, {"tls-key-file", "absent"}, {"tls-ca-cert-file", ""}, {"tls-ca-cert-file", renewed.keyFile},
		{"tls-protocols", "SSLv3"}, {"tls-protocols", "TLSv1.1 TLSv1.3"}, {"tls-ciphers", "HIGH"},
		{"tls-cert-file", renewed.certFile, "tls-key-file", renewed.keyFile, "tls-port", takenPort},
	} {
		if reply := s.admin.Do(append([]string{"CONFIG", "SET"}, change...)...); !reply.IsError() {
			t.Errorf("%q gave %s", change, reply)
		}
		expectServer("server")
	}
	for from, to := range map[string]string{renewed.certFile: s.own.certFile, renewed.keyFile: s.own.keyFile} {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	s.admin.Must("CONFIG", "SET", "tls-cert-file", s.own.certFile)
	expectServer("renewed")
	s.admin.Must("CONFIG", "SET", "tls-port", "0")
	s.port = freePort(t)
	s.admin.Must("CONFIG", "SET", "tls-port", s.port)
	expectServer("renewed")
	if reply, err := earlier.Do("PING"); reply.Text != "PONG" {
		t.Errorf("an earlier connection got %s, %v", reply, err)
	}
}

func TestTLSNeedsACertificateToStart(t *testing.T) {
	expectStartFails(t, func(o *server.Options) { o.Config.TLS = conf.TLS{Port: 1} }, "tls-port needs tls-cert-file")
}
