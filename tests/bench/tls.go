package main

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// certificate is what the servers present under -tls, and a client that trusts only that.
type certificate struct {
	serverArgs []string
	client     *tls.Config
}

// newCertificate writes a self-signed certificate and its key into dir.
func newCertificate(dir string) (*certificate, error) {
	const host = "localhost"
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7)}
	template.Subject.CommonName = host
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err = cmp.Or(err, keyErr); err != nil {
		return nil, err
	}
	text, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	c := &certificate{
		serverArgs: []string{"--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-auth-clients", "no"},
		client:     &tls.Config{RootCAs: roots, ServerName: host, MinVersion: tls.VersionTLS13},
	}
	return c, cmp.Or(os.WriteFile(certFile, text, 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}

// lacksTLS tries a peer, and says so if it has to be left out. In cairn the lack would be a failure.
func (b *bench) lacksTLS(c contender) bool {
	if b.certificate == nil || c.program == "cairn" {
		return false
	}
	e := b.newEntrant(c, scenario{})
	defer e.leave()
	err := e.start()
	if err == nil {
		_, err = e.load(step{operation: "PING", operations: 1, connections: 1}, nil)
	}
	if err != nil {
		fmt.Printf("\n%s is left out, because it does not serve TLS: %s\n", c.name, outcome{err: err}.failure())
	}
	return err != nil
}
