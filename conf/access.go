package conf

import (
	"errors"
	"strings"
)

// Gate says which clients may do something that is dangerous.
type Gate string

// Admits reports whether a client may pass. A local one is on loopback or the Unix socket.
func (g Gate) Admits(local bool) bool { return g == "yes" || g == "local" && local }

var gate = syntax[Gate]{
	format: func(g Gate) string { return string(g) },
	parse: func(s string) (Gate, error) {
		word, err := oneOf("no", "yes", "local").parse(s)
		return Gate(word), err
	},
}

// UserLine is a `user` directive. The server checks its rules, since only it knows the commands.
type UserLine struct {
	Place string // Where it was given.
	Name  string
	Rules []string
}

// TLS is the settings of tls-port.
type TLS struct {
	Port                  int // 0 turns TLS off.
	CertFile, KeyFile     string
	CACertFile, CACertDir string
	AuthClients           string // "yes", "no" or "optional".
	AuthClientsUser       string // "CN" or "off".
	Protocols             string
}

var accessSettings = []*setting{
	effective("requirepass", "", text, func(c *Config) *string { return &c.RequirePass },
		"Password of the `default` user. Empty is none.").secret(),
	effective("aclfile", "", text, func(c *Config) *string { return &c.ACLFile },
		"File of `user` lines, read at the start and by ACL LOAD, and written by ACL SAVE.").immutable(),
	effective("acl-pubsub-default", "resetchannels", oneOf("allchannels", "resetchannels"), func(c *Config) *string { return &c.ACLPubSubDefault },
		"The channels of a new user or selector: `allchannels` or `resetchannels`."),
	effective("acllog-max-len", "128", longNatural, func(c *Config) *int64 { return &c.ACLLogMaxLen },
		"Most entries of ACL LOG."),
	effective("enable-protected-configs", "no", gate, func(c *Config) *Gate { return &c.EnableProtectedConfigs },
		"Who may ask CONFIG SET for `dir` and `dbfilename`: `no`, `yes` or `local`. `dir` cannot change while cairn runs.").immutable(),
	effective("enable-debug-command", "no", gate, func(c *Config) *Gate { return &c.EnableDebugCommand },
		"Who may run DEBUG: `no`, `yes` or `local`.").immutable(),

	effective("tls-port", "0", port, func(c *Config) *int { return &c.TLS.Port },
		"TCP port for TLS. 0 turns TLS off."),
	effective("tls-cert-file", "", text, func(c *Config) *string { return &c.TLS.CertFile },
		"The server's certificate and its chain, in PEM."),
	effective("tls-key-file", "", text, func(c *Config) *string { return &c.TLS.KeyFile },
		"The certificate's private key, in PEM and not encrypted."),
	effective("tls-ca-cert-file", "", text, func(c *Config) *string { return &c.TLS.CACertFile },
		"Authorities that sign clients' certificates, in PEM."),
	effective("tls-ca-cert-dir", "", text, func(c *Config) *string { return &c.TLS.CACertDir },
		"Directory of such authorities, under the names that `openssl rehash` gives them."),
	effective("tls-auth-clients", "yes", oneOf("no", "yes", "optional"), func(c *Config) *string { return &c.TLS.AuthClients },
		"Whether a client needs a certificate: `yes`, `no` or `optional`."),
	effective("tls-auth-clients-user", "off", oneOf("CN", "off"), func(c *Config) *string { return &c.TLS.AuthClientsUser },
		"`CN` logs a client in as the user that its certificate's common name names."),
	effective("tls-protocols", "", text, func(c *Config) *string { return &c.TLS.Protocols },
		"Adjacent versions among `TLSv1`, `TLSv1.1`, `TLSv1.2` and `TLSv1.3`. Empty is the last two."),
}

// addUsers takes a `user` directive.
func (c *Config) addUsers(d directive) error {
	lines := [][]string{d.words}
	if d.holdsLines() {
		lines = nil
		for _, line := range d.words {
			lines = append(lines, strings.Fields(line))
		}
	}
	for _, words := range lines {
		if len(words) == 0 {
			return errors.New("the user's name is missing")
		}
		c.Users = append(c.Users, UserLine{Place: d.place(), Name: words[0], Rules: words[1:]})
	}
	return nil
}
