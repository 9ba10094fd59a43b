package settings

import (
	"slices"

	"cairn/conf"
	"cairn/server/command"
	"cairn/server/executor"
)

func (f *family) settingsRows() []command.Spec {
	const flags = command.Admin | command.NoScript | command.Loading | command.Stale
	return command.Group("server", []command.Spec{
		{Name: "config", Arity: -2, Summary: "Reads and changes settings.", Subcommands: []command.Spec{
			{Name: "get", Arity: -3, Flags: flags, Run: executor.Bind(configGet),
				Usage: "parameter ...", Summary: "Gives the settings whose names match any of the patterns."},
			{Name: "set", Arity: -4, Flags: flags, Tips: command.OnEveryNode, Secret: isSecretValue, Run: executor.Bind(f.configSet),
				Usage: "parameter value [parameter value ...]", Summary: "Changes all of the settings, or none."},
			{Name: "resetstat", Arity: 2, Flags: flags, Tips: command.OnEveryNode, Run: executor.Bind(f.configResetStat),
				Summary: "Sets the counters of INFO to zero."},
			{Name: "rewrite", Arity: 2, Flags: flags, Tips: command.OnEveryNode, Run: executor.Bind(configRewrite),
				Summary: "Makes the configuration file give the current settings."},
			command.HelpRow(),
		}},
	})
}

func configGet(c *executor.Call) error {
	pairs := c.Config().Get(command.ArgStrings(c.Args[2:])...)
	c.Out.Map(len(pairs))
	for _, pair := range pairs {
		c.Out.TextField(pair.Name, pair.Value)
	}
	return nil
}

// isSecretValue also hides an unknown name after the first, which may be the
// second word of a password that lacks its quotes.
func isSecretValue(args [][]byte, i int) bool {
	if i > 2 && i%2 == 0 {
		return !conf.IsKnown(string(args[i]))
	}
	return i > 2 && conf.IsSecret(string(args[i-1]))
}

func (f *family) configResetStat(c *executor.Call) error {
	c.SettleCounters()
	f.server.ResetStats()
	c.Out.OK()
	return nil
}

func configRewrite(c *executor.Call) error {
	c.Settings.Changing.Lock()
	defer c.Settings.Changing.Unlock()
	config := c.Config()
	if config.File == "" {
		return command.Error("ERR The server is running without a config file")
	}
	if err := config.Rewrite(c.Executor.Access.ConfigLines(config)); err != nil {
		c.Executor.Log.Warn("CONFIG REWRITE failed", "error", err)
		return command.Errorf("ERR Rewriting config file: %v", err)
	}
	c.Out.OK()
	return nil
}

func (f *family) configSet(c *executor.Call) error {
	if len(c.Args)%2 != 0 {
		return command.ErrSyntax
	}
	var changes []conf.Pair
	for pair := range slices.Chunk(c.Args[2:], 2) {
		changes = append(changes, conf.Pair{Name: string(pair[0]), Value: string(pair[1])})
	}
	if err := f.server.Reconfigure(changes, c.Passes(c.Config().EnableProtectedConfigs)); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}
