package datadir

import (
	"fmt"
	"strconv"

	"cairn/storage/format"
)

// formatPrefix is the format file's text before its number.
func formatPrefix(m format.Mode) string { return "cairn " + m.String() + " " }

// WriteFormat writes the format file, with this binary's version and the folder's mode.
func (d *Dir) WriteFormat() error {
	return d.WriteFile(FormatFile, formatPrefix(d.Mode)+strconv.Itoa(FormatVersion)+"\n")
}

// AdoptMode takes the mode of the data, unless another was asked for.
func (d *Dir) AdoptMode(found format.Mode) error {
	if d.Mode == format.AnyMode {
		d.Mode = found
	} else if d.Mode != found {
		setting := map[format.Mode]string{format.Standalone: "no", format.Cluster: "yes"}
		return fmt.Errorf("%s holds %s data: set cluster-enabled %s, or convert it with `cairn export` and then `cairn import --cluster-enabled %s` into a new directory",
			d.Root, found, setting[found], setting[d.Mode])
	}
	return nil
}
