package main

import (
	"context"

	"github.com/spf13/cobra"

	"cairn/backup"
)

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
	requireFlag(command, name)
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
