package compare

import (
	"net"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"cairn/tests/harness"
)

// TestReachesServersOverTLS has a certificate with the address 127.0.0.1, and none for localhost.
func TestReachesServersOverTLS(t *testing.T) {
	t.Parallel()
	secure, plain := harness.StartTLS(t), startRedis(t, "redis-server", "--requirepass", "secret").address
	own, stranger := harness.IssueCertificate(t, "client", secure.Authority), harness.IssueCertificate(t, "stranger", nil)
	named, misnamed := net.JoinHostPort("127.0.0.1", secure.Port), net.JoinHostPort("localhost", secure.Port)
	certificate, trust := []string{"--a-cert", own.CertFile, "--a-key", own.KeyFile}, "--a-cacert="+secure.Authority.CertFile
	const equal = "are equal"
	with := func(address string, flags ...string) []string {
		return slices.Concat([]string{address}, certificate, flags)
	}
	for _, c := range []struct {
		want string
		args []string
		// systemTrusts makes the authority one of the system's.
		systemTrusts bool
	}{
		{equal, with(named, trust), false},
		{equal, with(misnamed, trust), false},
		{equal, with(misnamed, "--a-cacertdir", filepath.Dir(secure.Authority.CertFile)), false},
		{equal, with(named, "--a-insecure"), false},
		{equal, with("rediss://" + named), true},
		{equal, with(misnamed, "--a-sni=127.0.0.1"), true},
		{"give its name with --sni", with(misnamed), true},
		{"give its name with --sni", with(misnamed, trust), true},
		{`not "other"`, with(named, trust, "--a-sni=other"), false},
		{"unknown authority", with(named), false},
		{"unknown authority", with(named, "--a-cacert", stranger.CertFile), false},
		{"--cert and --key give", []string{named, trust}, false},
		{"add --tls", []string{named}, false},
		{"does not speak TLS", []string{"rediss://" + plain}, false},
		{"Give the password", []string{plain}, false},
	} {
		if c.systemTrusts && runtime.GOOS != "linux" {
			continue // Go reads SSL_CERT_FILE only there.
		}
		command := exec.Command(harness.Cairn(t), slices.Concat([]string{"compare"}, c.args, []string{"redis://:secret@" + plain})...)
		command.Env = []string{"SSL_CERT_DIR=" + t.TempDir(), "SSL_CERT_FILE=" + stranger.CertFile}
		if c.systemTrusts {
			command.Env[1] = "SSL_CERT_FILE=" + secure.Authority.CertFile
		}
		output, err := command.CombinedOutput()
		if (err == nil) != (c.want == equal) || !strings.Contains(string(output), c.want) || strings.Contains(string(output), "secret") {
			t.Errorf("%q: %v\n%s\nwant %q", c.args, err, output, c.want)
		}
	}
}
