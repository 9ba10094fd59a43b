package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"cairn/backup"
	"cairn/storage"
)

func restoreCommand() *cobra.Command {
	var (
		at           string
		chain        int64
		acceptDamage bool
	)
	command := &cobra.Command{
		Use:     "restore --from DEST --dir NEW [--at TIME]",
		Short:   "Build a data directory from a backup, as of its end or of any moment that it covers",
		Example: "  cairn restore --from s3://bucket/cairn --dir /var/lib/cairn --at 2027-01-02T09:14:59Z",
	}
	flags, storeOptions := command.Flags(), storeFlags(command)
	flags.StringVar(&at, "at", "", "the moment to restore, in RFC 3339 (default: the latest)")
	flags.Int64Var(&chain, "chain", 0, "use only the chain that begins with this step, also for times in which another node may have taken the writes")
	flags.BoolVar(&acceptDamage, "accept-damage", false, "restore tables that were damaged before they were copied")
	requireFlag(command, "dir")
	return readingBackups(command, func(ctx context.Context, command *cobra.Command, r *backup.Repository) error {
		moment := backup.Latest
		if flags.Changed("at") {
			parsed, err := time.Parse(time.RFC3339, at)
			if err != nil {
				return fmt.Errorf("--at %q is not a time such as 2027-01-02T09:14:59Z or 2027-01-02T10:14:59.250+01:00", at)
			}
			moment = backup.Time(parsed.UnixMilli())
		}
		into, err := storeOptions()
		if err != nil {
			return err
		}
		if err := refuseData(into); err != nil {
			return err
		}
		if r.AcceptDamage = acceptDamage; flags.Changed("chain") {
			if r, err = r.Only(chain); err != nil {
				return err
			}
		}
		report := &backupReport{command: command}
		if moment, err = r.Restore(ctx, moment, into, report); err == nil {
			report.say("restored the state of %s into %s", moment, into.Dir)
		}
		return err
	})
}

// refuseData counts Redis's files as data too: a restored store would hide them from the server.
func refuseData(into storage.Options) error {
	if storage.HasData(into) {
		return fmt.Errorf("%s: %w", into.Dir, storage.ErrHasData)
	}
	for _, name := range []string{"dump.rdb", "dump.rdb.zst", "appendonlydir", "appendonly.aof"} {
		if _, err := os.Stat(filepath.Join(into.Dir, name)); err == nil {
			return fmt.Errorf("%s: it already holds data, in %s", into.Dir, name)
		}
	}
	return nil
}
