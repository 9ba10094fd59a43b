package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// execute runs the command that the arguments name. If they do not fit it, the error says how it is used.
func execute(root *cobra.Command) error {
	var began bool
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(missingFlags(command), command.ValidateFlagGroups())
		began = err == nil
		return err
	}
	for _, command := range root.Commands() {
		if !command.Runnable() { // cobra would answer a mistyped subcommand with help and success.
			command.Args, command.RunE = cobra.ArbitraryArgs, requireSubcommand
		}
	}
	command, err := root.ExecuteC()
	if err != nil && !began {
		command.DisableFlagsInUseLine = true
		return fmt.Errorf("%w\nusage: %s\n`%s --help` says more", err, command.UseLine(), command.CommandPath())
	}
	return err
}

// requireFlag makes a command fail without one of its flags.
func requireFlag(command *cobra.Command, name string) {
	cobra.CheckErr(command.MarkFlagRequired(name)) // It fails only if there is no such flag.
}

// missingFlags says what each is for, which cobra's own check does not.
func missingFlags(command *cobra.Command) (err error) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil && !flag.Changed {
			err = errors.Join(err, fmt.Errorf("--%s is required: %s", flag.Name, flag.Usage))
		}
	})
	return err
}

func requireSubcommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return command.Help()
	}
	return fmt.Errorf("%.64q is not a subcommand of %s; %s", args[0], command.CommandPath(), suggestSubcommand(command, args[0]))
}

func suggestSubcommand(parent *cobra.Command, typed string) string {
	parent.SuggestionsMinimumDistance = 2
	if near := parent.SuggestionsFor(typed); len(near) > 0 {
		return "did you mean " + strings.Join(near, " or ") + "?"
	}
	return fmt.Sprintf("`%s --help` lists the subcommands", parent.CommandPath())
}
