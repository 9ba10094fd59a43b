package server

import (
	"slices"

	"cairn/conf"
	"cairn/server/acl"
)

func init() {
	const flags = admin | noScript | loading | stale
	register("server", []command{
		{name: "config", arity: -2, summary: "Reads and changes settings.", subcommands: []command{
			{name: "get", arity: -3, flags: flags, run: configGet,
				usage: "parameter ...", summary: "Gives the settings whose names match any of the patterns."},
			{name: "set", arity: -4, flags: flags, tips: onEveryNode, secret: isSecretValue, run: configSet,
				usage: "parameter value [parameter value ...]", summary: "Changes all of the settings, or none."},
			{name: "resetstat", arity: 2, flags: flags, tips: onEveryNode, run: configResetStat, summary: "Sets the counters of INFO to zero."},
			{name: "rewrite", arity: 2, flags: flags, tips: onEveryNode, run: configRewrite, summary: "Makes the configuration file give the current settings."},
			helpRow(),
		}},
	})
}

func configGet(c *call) error {
	pairs := c.server.config.Load().Get(argStrings(c.args[2:])...)
	c.out.Map(len(pairs))
	for _, pair := range pairs {
		c.textField(pair.Name, pair.Value)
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

func configResetStat(c *call) error {
	c.settleCounters()
	c.server.resetStats()
	c.out.OK()
	return nil
}

func configRewrite(c *call) error {
	s := c.server
	s.configMu.Lock()
	defer s.configMu.Unlock()
	config := s.config.Load()
	if config.File == "" {
		return replyError("ERR The server is running without a config file")
	}
	// A line for the default user would override later edits of requirepass, so it needs a reason.
	implied := acl.NewRegistry(s.access.dialect(config), config.RequirePass).Default().User().ConfigLine()
	users := slices.DeleteFunc(s.userLines(), func(line string) bool { return line == implied })
	if err := config.Rewrite(users); err != nil {
		s.log.Warn("CONFIG REWRITE failed", "error", err)
		return errorf("ERR Rewriting config file: %v", err)
	}
	c.out.OK()
	return nil
}

func configSet(c *call) error {
	if len(c.args)%2 != 0 {
		return errSyntax
	}
	var changes []conf.Pair
	for pair := range slices.Chunk(c.args[2:], 2) {
		changes = append(changes, conf.Pair{Name: string(pair[0]), Value: string(pair[1])})
	}
	if err := c.server.reconfigure(changes, c.client.passes(c.server.config.Load().EnableProtectedConfigs)); err != nil {
		return err
	}
	c.out.OK()
	return nil
}
