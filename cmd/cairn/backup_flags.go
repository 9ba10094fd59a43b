package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cairn/backup"
)

// serverFlags have the names that redis-cli gives them.
type serverFlags struct {
	backup.Server
	useTLS                          bool
	caFile, certFile, keyFile, name string
}

func (f *serverFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Address, "addr", "", "the server's host:port, or the path of its Unix socket")
	flags.StringVar(&f.User, "user", "", "the ACL user")
	flags.StringVar(&f.Password, "password", "", "its password; the variable REDISCLI_AUTH keeps it out of the process list")
	flags.BoolVar(&f.useTLS, "tls", false, "connect with TLS, which the other TLS flags imply")
	flags.StringVar(&f.caFile, "cacert", "", "the TLS authorities to trust, in place of the system's")
	flags.StringVar(&f.certFile, "cert", "", "the TLS client certificate")
	flags.StringVar(&f.keyFile, "key", "", "the TLS client certificate's private key")
	flags.StringVar(&f.name, "sni", "", "the name in the server's TLS certificate, if not the host of --addr")
	command.MarkFlagsOneRequired("addr")
	command.MarkFlagsRequiredTogether("cert", "key")
}

func (f *serverFlags) resolve() (backup.Server, error) {
	server := f.Server
	server.Password = cmp.Or(server.Password, os.Getenv("REDISCLI_AUTH"))
	switch {
	case server.Address == "":
		return server, errors.New("--addr is empty")
	case server.User != "" && server.Password == "":
		return server, fmt.Errorf("--user %s needs --password or REDISCLI_AUTH", server.User)
	case !f.useTLS && f.caFile+f.certFile+f.name == "":
		return server, nil
	}
	server.TLS = &tls.Config{ServerName: f.name}
	if f.caFile != "" {
		authorities, err := os.ReadFile(f.caFile)
		if server.TLS.RootCAs = x509.NewCertPool(); !server.TLS.RootCAs.AppendCertsFromPEM(authorities) {
			return server, fmt.Errorf("--cacert: %w", cmp.Or(err, fmt.Errorf("%s holds no certificate", f.caFile)))
		}
	}
	if f.certFile != "" {
		pair, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return server, fmt.Errorf("--cert and --key: %w", err)
		}
		server.TLS.Certificates = []tls.Certificate{pair}
	}
	return server, nil
}

type destinationFlags struct {
	location string
	s3       backup.S3Options
}

func (f *destinationFlags) addTo(command *cobra.Command, name string) {
	flags := command.Flags()
	flags.StringVar(&f.location, name, "", "where the backups are: a directory or s3://bucket/prefix")
	flags.StringVar(&f.s3.Endpoint, "s3-endpoint", "", "the URL of the S3 service (default: AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or Amazon's)")
	flags.StringVar(&f.s3.Region, "s3-region", "", "the bucket's region (default: AWS_REGION or AWS_DEFAULT_REGION)")
	flags.BoolVar(&f.s3.InstanceCredentials, "s3-instance-credentials", false, "without other credentials, ask the cloud's metadata service for those of this machine's role")
	command.MarkFlagsOneRequired(name)
}

func (f *destinationFlags) open() (backup.Destination, error) {
	return backup.OpenDestination(f.location, f.s3)
}

// readingBackups gives a command the flag --from, and runs it on the repository there.
func readingBackups(command *cobra.Command, run func(context.Context, *cobra.Command, *backup.Repository) error) *cobra.Command {
	var from destinationFlags
	from.addTo(command, "from")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		dest, err := from.open()
		if err != nil {
			return err
		}
		ctx, stop := untilSignalled(command)
		defer stop()
		repository, err := backup.Open(ctx, dest)
		if err != nil {
			return err
		}
		return run(ctx, command, repository)
	}
	return command
}
