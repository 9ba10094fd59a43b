package main

import (
	"os"

	"github.com/spf13/cobra"

	"cairn/conf"
	"cairn/server"
	"cairn/storage"
)

// storeFlags gives a command that opens a store without serving it the settings that matter
// for that. The function it returns reads them as a server would, and limits the process's memory.
func storeFlags(command *cobra.Command) func() (storage.Options, error) {
	flags := command.Flags()
	flags.String("dir", ".", "the server's dir setting")
	flags.String("maxmemory", "0", "memory budget, such as 256mb; 0 is a quarter of the machine's")
	flags.String("databases", "16", "the server's databases setting")
	return func() (storage.Options, error) {
		config, err := offlineSettings(command)
		if err != nil {
			return storage.Options{}, err
		}
		limitMemory(config.MaxMemory, config.MaxMemory)
		mode := storage.AnyMode
		if flags.Lookup("cluster-enabled") != nil {
			mode = server.StoreMode(config)
		}
		return storage.Options{
			Dir: config.Dir, Databases: config.Databases, Mode: mode, Format: storage.Format(config.StorageFormat),
			Settings: storage.Settings{MemoryBytes: config.MaxMemory, BacklogBytes: config.ReplBacklogSize},
			Log:      warningLog(command.ErrOrStderr()),
		}, nil
	}
}

// offlineSettings reads the settings that a command has flags for, and the CAIRN_* variables.
func offlineSettings(command *cobra.Command) (*conf.Config, error) {
	var args []string
	for _, name := range []string{"dir", "maxmemory", "databases", "cluster-enabled", "storage-format"} {
		if flag := command.Flags().Lookup(name); flag != nil && flag.Changed {
			args = append(args, "--"+name+"="+flag.Value.String())
		}
	}
	config, _, err := conf.Load(args, os.Environ())
	return config, err
}

// renameFlag gives a command that replays what Redis has logged the flag --rename-command.
func renameFlag(command *cobra.Command) *[]conf.Rename {
	var renames []conf.Rename
	const usage = "a rename-command line of the Redis that wrote the data, as `'OLD NEW'`; it may be repeated"
	command.Flags().Func("rename-command", usage, func(line string) error {
		config, _, err := conf.Load([]string{"--rename-command=" + line}, nil)
		if err == nil {
			renames = append(renames, config.Renames...)
		}
		return err
	})
	return &renames
}
