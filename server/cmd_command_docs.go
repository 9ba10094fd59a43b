package server

import (
	"fmt"
	"slices"

	"cairn/codec"
)

func commandDocs(c *call) error {
	return c.documentRows(slices.DeleteFunc(c.askedRows(), func(row *command) bool { return row == nil }))
}

func (c *call) documentRows(rows []*command) error {
	c.out.Map(len(rows))
	for _, row := range rows {
		c.out.BulkString(row.fullName)
		if err := c.documentRow(row); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) documentRow(row *command) error {
	arguments, err := parseUsage(row.usage)
	if err != nil {
		return fmt.Errorf("%s: %w", row.fullName, err)
	}
	start, fields := c.out.Mark(), 2
	c.textField("summary", row.summary)
	c.textField("group", row.group)
	if len(arguments) > 0 {
		fields++
		(&argumentWriter{call: c, keySpecs: len(row.keys)}).list(arguments)
	}
	if row.subcommandsByName != nil {
		fields++
		c.out.BulkString("subcommands")
		err = c.documentRows(sortedRows(row.subcommandsByName))
	}
	c.out.Enclose(start, codec.Map, fields)
	return err
}

// argumentWriter takes a row's key specifications to be in the order of its usage's keys.
type argumentWriter struct {
	*call
	keySpecs, keysSeen int
}

func (w *argumentWriter) list(arguments []argument) {
	w.out.BulkString("arguments")
	w.out.Array(len(arguments))
	for _, a := range arguments {
		w.write(a)
	}
}

func (w *argumentWriter) write(a argument) {
	if a.kind == keyArgument && w.keySpecs == 0 {
		a.kind = valueArgument
	}
	start, fields := w.out.Mark(), 3
	w.textField("name", a.name)
	w.textField("type", string(a.kind))
	if a.parts == nil {
		w.textField("display_text", a.name)
	}
	if a.kind == keyArgument {
		w.intField("key_spec_index", int64(min(w.keysSeen, w.keySpecs-1)))
		w.keysSeen, fields = w.keysSeen+1, fields+1
	}
	if a.token != "" {
		fields++
		w.textField("token", a.token)
	}
	if flags := a.flagNames(); flags != nil {
		fields++
		w.out.BulkString("flags")
		w.statuses(w.out.Set, flags)
	}
	if a.parts != nil {
		w.list(a.parts)
	}
	w.out.Enclose(start, codec.Map, fields)
}

func (a argument) flagNames() (names []string) {
	if a.optional {
		names = append(names, "optional")
	}
	if a.multiple {
		names = append(names, "multiple")
	}
	if a.repeatsToken {
		names = append(names, "multiple_token")
	}
	return names
}
