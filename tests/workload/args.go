package workload

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"cairn/server/commands"
	"cairn/tests/harness"
)

// Logged is the form of commands in an AOF. Spaces separate their arguments.
func Logged(commands ...string) string {
	var text []byte
	for _, command := range commands {
		text = harness.AppendCommand(text, strings.Fields(command)...)
	}
	return string(text)
}

// WithFields builds a command on the deadlines of a hash's fields, such as HPEXPIREAT.
func WithFields(command, key string, fields []string, options ...string) []string {
	return slices.Concat([]string{command, key}, options, []string{"FIELDS", strconv.Itoa(len(fields))}, fields)
}

// HasOption reports whether any argument is that word, in any case.
func HasOption(args []string, option string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, option) })
}

// IsNumber reports whether arg is an integer for which such is true.
func IsNumber(arg string, such func(int64) bool) bool {
	n, err := strconv.ParseInt(arg, 10, 64)
	return err == nil && such(n)
}

// Follows reports whether the option is followed by an integer for which such is true.
func Follows(args []string, option string, such func(int64) bool) bool {
	for i := 1; i < len(args); i++ {
		if strings.EqualFold(args[i-1], option) && IsNumber(args[i], such) {
			return true
		}
	}
	return false
}

// CommandNames are the sorted names of all that can be run. A subcommand's is like "config|get".
var CommandNames = commands.NewTable(commands.Parts{}).Runnable()

// CommandName is a command's name in the table.
func CommandName(args []string) string {
	name := strings.ToLower(args[0])
	if len(args) > 1 {
		if _, found := slices.BinarySearch(CommandNames, name+"|"+strings.ToLower(args[1])); found {
			return name + "|" + strings.ToLower(args[1])
		}
	}
	return name
}

// MigrateTo is a MIGRATE, with the words that follow the address. "" stands for the empty key.
func MigrateTo(address, rest string) []string {
	host, port, _ := net.SplitHostPort(address)
	return append([]string{"MIGRATE", host, port}, WordsOf(rest)...)
}

// WordsOf splits a line into arguments. In it "" is an empty one, \s a space and \n a newline.
func WordsOf(line string) []string {
	words := strings.Fields(line)
	for i, word := range words {
		words[i] = strings.NewReplacer(`""`, "", `\n`, "\n", `\s`, " ").Replace(word)
	}
	return words
}

// Library is the source of a library for FUNCTION LOAD. It has one function, of the same name.
func Library(name, body string) string {
	return fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s', function(keys, args) %s end)", name, body)
}
