package describe

import (
	"fmt"
	"slices"

	"cairn/codec"
	"cairn/server/command"
)

func commandDocs(c *command.Call) error {
	return documentRows(c, slices.DeleteFunc(askedRows(c), func(row *command.Spec) bool { return row == nil }))
}

func documentRows(c *command.Call, rows []*command.Spec) error {
	c.Out.Map(len(rows))
	for _, row := range rows {
		c.Out.BulkString(row.FullName)
		if err := documentRow(c, row); err != nil {
			return err
		}
	}
	return nil
}

func documentRow(c *command.Call, row *command.Spec) error {
	arguments, err := command.ParseUsage(row.Usage)
	if err != nil {
		return fmt.Errorf("%s: %w", row.FullName, err)
	}
	start, fields := c.Out.Mark(), 2
	c.Out.TextField("summary", row.Summary)
	c.Out.TextField("group", row.Group)
	if len(arguments) > 0 {
		fields++
		(&argumentWriter{Call: c, keySpecs: len(row.Keys)}).list(arguments)
	}
	if row.Subcommands != nil {
		fields++
		c.Out.BulkString("subcommands")
		err = documentRows(c, row.Children())
	}
	c.Out.Enclose(start, codec.Map, fields)
	return err
}

// argumentWriter takes a row's key specifications to be in the order of its usage's keys.
type argumentWriter struct {
	*command.Call
	keySpecs, keysSeen int
}

func (w *argumentWriter) list(arguments []command.Argument) {
	w.Out.BulkString("arguments")
	w.Out.Array(len(arguments))
	for _, a := range arguments {
		w.write(a)
	}
}

func (w *argumentWriter) write(a command.Argument) {
	if a.Kind == command.KeyArgument && w.keySpecs == 0 {
		a.Kind = command.ValueArgument
	}
	start, fields := w.Out.Mark(), 3
	w.Out.TextField("name", a.Name)
	w.Out.TextField("type", string(a.Kind))
	if a.Parts == nil {
		w.Out.TextField("display_text", a.Name)
	}
	if a.Kind == command.KeyArgument {
		w.Out.IntField("key_spec_index", int64(min(w.keysSeen, w.keySpecs-1)))
		w.keysSeen, fields = w.keysSeen+1, fields+1
	}
	if a.Token != "" {
		fields++
		w.Out.TextField("token", a.Token)
	}
	if flags := a.FlagNames(); flags != nil {
		fields++
		w.Out.BulkString("flags")
		w.Out.Statuses(w.Out.Set, flags)
	}
	if a.Parts != nil {
		w.list(a.Parts)
	}
	w.Out.Enclose(start, codec.Map, fields)
}
