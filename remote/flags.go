package remote

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const passwordVariable = "REDISCLI_AUTH"

// Flags are the command-line flags for the login and TLS. They have the names that redis-cli gives them.
//
// A command with one server calls AddFlags. One with two also calls Side for each.
type Flags struct {
	set *pflag.FlagSet
	// side is the prefix of one server's own flags, without its dash, or "".
	side string
}

// AddFlags defines the flags that apply to every server of a command.
func AddFlags(set *pflag.FlagSet) Flags {
	define(set)
	return Flags{set: set}
}

func define(set *pflag.FlagSet) {
	set.String("user", "", "the ACL user")
	set.String("password", "", "its password; the variable "+passwordVariable+" keeps it out of the process list")
	set.Bool("tls", false, "connect with TLS, which the other TLS flags imply")
	set.String("cacert", "", "the TLS authorities to trust, in place of the system's")
	set.String("cacertdir", "", "a directory of such authorities, prepared by openssl rehash")
	set.String("cert", "", "the TLS client certificate")
	set.String("key", "", "the TLS client certificate's private key")
	set.String("sni", "", "the name to ask for, which the server's TLS certificate must have")
	set.Bool("insecure", false, "accept any TLS certificate")
}

// Side defines a copy of each flag for one of several servers. The side "a" has --a-user and so on, and the variable
// REDISCLI_AUTH_A. They override the common ones. Help does not list them, so put SidesHelp in the command's text.
func (f Flags) Side(side string) Flags {
	copies := pflag.NewFlagSet(side, pflag.ContinueOnError)
	define(copies)
	copies.VisitAll(func(flag *pflag.Flag) {
		flag.Name, flag.Hidden = side+"-"+flag.Name, true
		f.set.AddFlag(flag)
	})
	return Flags{set: f.set, side: side}
}

// SidesHelp explains the addresses and flags of a command with two servers.
func SidesHelp(first, second string) string {
	return fmt.Sprintf(`A server is HOST, HOST:PORT, the path of a Unix socket, or redis://USER:PASSWORD@HOST:PORT (rediss:// for TLS).
The flags for the login and TLS apply to both servers. To give one to a single server, begin it with --%s- or --%s-,
as in --%[1]s-cacert. The variables %[3]s and %[4]s hold the password of one server.`,
		first, second, variableOf(first), variableOf(second))
}

func variableOf(side string) string { return passwordVariable + "_" + strings.ToUpper(side) }

// Server combines the flags with an address: HOST, HOST:PORT, the path of a Unix socket, or a redis://, rediss://,
// valkey:// or valkeys:// URL. A URL's user and password override the flags.
func (f Flags) Server(address string) (Server, error) {
	server, err := parseAddress(address)
	if err != nil {
		return Server{}, err
	}
	server.User = cmp.Or(server.User, f.value("user"))
	server.Password = cmp.Or(server.Password, f.password())
	if server.User != "" && server.Password == "" {
		return Server{}, fmt.Errorf("--user %s needs --password or %s", server.User, passwordVariable)
	}
	if server.TLS != nil || f.askForTLS() {
		server.TLS, err = f.loadTLS()
	}
	return server, err
}

// own returns the side's copy of a flag if it was given, and otherwise nil.
func (f Flags) own(name string) *pflag.Flag {
	if own := f.side + "-" + name; f.set.Changed(own) {
		return f.set.Lookup(own)
	}
	return nil
}

func (f Flags) value(name string) string {
	return cmp.Or(f.own(name), f.set.Lookup(name)).Value.String()
}

func (f Flags) isOn(name string) bool { return f.value(name) == "true" }

func (f Flags) password() string {
	if own := f.own("password"); own != nil {
		return own.Value.String()
	}
	if own, isSet := os.LookupEnv(variableOf(f.side)); isSet && f.side != "" {
		return own
	}
	return cmp.Or(f.value("password"), os.Getenv(passwordVariable))
}

func (f Flags) askForTLS() bool {
	if f.own("tls") != nil {
		return f.isOn("tls")
	}
	return f.isOn("tls") || f.isOn("insecure") || cmp.Or(f.value("cacert"), f.value("cacertdir"), f.value("cert"), f.value("key"), f.value("sni")) != ""
}

func (f Flags) loadTLS() (*TLS, error) {
	authorities, err := loadAuthorities(f.value("cacert"), f.value("cacertdir"))
	if err != nil {
		return nil, err
	}
	certificate, err := loadCertificate(f.value("cert"), f.value("key"))
	if err != nil {
		return nil, err
	}
	return &TLS{Authorities: authorities, Certificate: certificate, Name: f.value("sni"), Insecure: f.isOn("insecure")}, nil
}
