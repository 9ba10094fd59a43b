package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"cairn/server"
)

// Identity is a certificate for loopback, and its files.
type Identity struct {
	tls.Certificate
	CertFile, KeyFile string
}

// IssueCertificate makes a certificate that signer has signed, or that of a new authority if signer is nil.
func IssueCertificate(t *testing.T, name string, signer *Identity) *Identity {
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
		signer = &Identity{Certificate: tls.Certificate{Leaf: template, PrivateKey: key}}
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
	id := &Identity{CertFile: filepath.Join(dir, "0123abcd.0"), KeyFile: filepath.Join(dir, "key")}
	WriteFile(t, id.CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	WriteFile(t, id.KeyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	if id.Certificate, err = tls.LoadX509KeyPair(id.CertFile, id.KeyFile); err != nil {
		t.Fatal(err)
	}
	return id
}

// TLSServer is an embedded server that also listens for TLS on a loopback port.
type TLSServer struct {
	*Embedded
	t              *testing.T
	Admin          *Client // On the Unix socket.
	Authority, Own *Identity
	Port           string
}

// StartTLS starts a TLSServer whose certificate comes from a new authority.
func StartTLS(t *testing.T) *TLSServer {
	s := &TLSServer{t: t, Authority: IssueCertificate(t, "authority", nil), Port: UnusedPort(t)}
	s.Own = IssueCertificate(t, "server", s.Authority)
	s.Embedded = StartEmbedded(t, func(o *server.Options) {
		o.Config.Bind = []string{"127.0.0.1"}
		settings := &o.Config.TLS
		settings.Port, _ = strconv.Atoi(s.Port)
		settings.CertFile, settings.KeyFile, settings.CACertFile = s.Own.CertFile, s.Own.KeyFile, s.Authority.CertFile
	})
	s.Admin = s.Connect()
	return s
}

// dial offers the client's certificate, if there is one, whoever signed it.
func (s *TLSServer) dial(client *Identity, maxVersion uint16) (*tls.Conn, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), MaxVersion: maxVersion}
	config.RootCAs.AddCert(s.Authority.Leaf)
	if client != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &client.Certificate, nil }
	}
	conn, err := tls.Dial("tcp", "127.0.0.1:"+s.Port, config)
	if err == nil {
		s.t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

// ConnectTLS connects with a new certificate from the server's authority.
func (s *TLSServer) ConnectTLS() (*Conn, *tls.Conn) {
	s.t.Helper()
	conn, err := s.dial(IssueCertificate(s.t, "client", s.Authority), 0)
	if err != nil {
		s.t.Fatal(err)
	}
	return Wrap(conn), conn
}

// ExpectUser requires that the certificate logs its client in as the user want, or is turned away if want is "".
func (s *TLSServer) ExpectUser(want string, client *Identity, maxVersion uint16) {
	s.t.Helper()
	var reply Reply
	conn, err := s.dial(client, maxVersion)
	if err == nil {
		reply, err = Wrap(conn).Do("ACL", "WHOAMI")
	}
	if reply.Text != want {
		s.t.Errorf("got %q (%v), want %q", reply.Text, err, want)
	}
}
