package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// TLS says whom to trust, and which certificate to show. The zero value trusts the system's authorities.
//
// redis-cli never checks the name in a certificate, so many servers have one that names no host, or another.
// Such a certificate is accepted from a private authority. From one that the system trusts it is not,
// since anybody can get a certificate there.
type TLS struct {
	// Authorities are trusted in place of the system's, unless nil.
	Authorities *x509.CertPool
	// Certificate is the client's, or nil.
	Certificate *tls.Certificate
	// Name, unless empty, is sent in place of the host, and must be in the server's certificate.
	Name string
	// Insecure accepts any certificate.
	Insecure bool
}

func (s Server) tlsConfig() *tls.Config {
	config := &tls.Config{
		ServerName:         cmp.Or(s.TLS.Name, s.host()),
		InsecureSkipVerify: true, // verify takes the place of Go's own check.
		VerifyConnection:   func(state tls.ConnectionState) error { return s.verify(state.PeerCertificates) },
	}
	if own := s.TLS.Certificate; own != nil {
		// Like redis-cli, offer it whichever authorities the server lists.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	}
	return config
}

// verify judges the server's certificate, which comes first in chain.
func (s Server) verify(chain []*x509.Certificate) error {
	if s.TLS.Insecure {
		return nil
	}
	trusted, err := verifyChain(chain, s.TLS.Authorities)
	if err != nil {
		return fmt.Errorf("%w: give the server's authority with --cacert, or accept any certificate with --insecure", err)
	}
	// A cluster often announces its nodes by IP address, and gives them all a certificate for the name that clients know.
	names := []string{s.host(), s.givenHost}
	if s.TLS.Name != "" {
		names = []string{s.TLS.Name}
	}
	leaf := chain[0]
	if slices.ContainsFunc(names, func(name string) bool { return isFor(leaf, name) }) {
		return nil
	}
	if s.TLS.Authorities != nil && s.TLS.Name == "" && !slices.ContainsFunc(trusted, mayBePublic) {
		return nil
	}
	return fmt.Errorf("the server's certificate is for %q, not %q: if that is the right server, give its name with --sni", namesIn(leaf), names[0])
}

// mayBePublic takes a whole chain, since a server could leave out the link to a public authority. A system without authorities cannot tell.
func mayBePublic(chain []*x509.Certificate) bool {
	system, err := x509.SystemCertPool()
	if err != nil || system.Equal(x509.NewCertPool()) {
		return true
	}
	_, err = verifyChain(chain, system)
	return err == nil
}

// verifyChain returns the whole chains from a certificate to an authority. It takes nil for the system's authorities.
func verifyChain(chain []*x509.Certificate, authorities *x509.CertPool) ([][]*x509.Certificate, error) {
	options := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	return chain[0].Verify(options)
}

func isFor(certificate *x509.Certificate, name string) bool {
	isListed := func(listed string) bool { return strings.EqualFold(listed, name) }
	return name != "" && (certificate.VerifyHostname(name) == nil || slices.ContainsFunc(namesIn(certificate), isListed))
}

// namesIn falls back on the common name, as OpenSSL does and Go does not.
func namesIn(certificate *x509.Certificate) []string {
	names := slices.Clone(certificate.DNSNames)
	for _, ip := range certificate.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names) == 0 {
		return []string{certificate.Subject.CommonName}
	}
	return names
}

// rehashed matches the names that `openssl rehash` gives. redis-cli trusts no other file in a directory.
var rehashed = strings.Repeat("[0-9a-f]", 8) + ".[0-9]*"

// loadAuthorities reads a file, a directory, or both. With neither it returns nil.
func loadAuthorities(file, dir string) (*x509.CertPool, error) {
	var paths []string
	if dir != "" {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("--cacertdir: %w", err)
		}
		for _, entry := range entries {
			if matches, _ := filepath.Match(rehashed, entry.Name()); matches { // The pattern is valid.
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
		if paths == nil && file == "" {
			return nil, fmt.Errorf("--cacertdir: %s holds no authority: prepare it with `openssl rehash`, or name a file with --cacert", dir)
		}
	}
	if file != "" {
		paths = append(paths, file)
	}
	if paths == nil {
		return nil, nil
	}
	pool := x509.NewCertPool()
	for _, path := range paths {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
		if !pool.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--cacert: %s holds no certificate", path)
		}
	}
	return pool, nil
}

// loadCertificate returns nil if neither file is named.
func loadCertificate(certFile, keyFile string) (*tls.Certificate, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--cert and --key must be given together")
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--cert and --key: %w", err)
	}
	return &pair, nil
}
