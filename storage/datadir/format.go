package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/wal"
)

// formatPrefix is the format file's text before its number.
func formatPrefix(m format.Mode) string { return "cairn " + m.String() + " " }

func (d *Dir) writeFormat(version format.Version) error {
	return d.WriteFile(FormatFile, formatPrefix(d.Mode)+strconv.Itoa(int(version))+"\n")
}

func (d *Dir) readFormat() (format.Mode, format.Version, error) {
	path := d.Path(FormatFile)
	file, err := d.FS.Open(path)
	if err != nil {
		return 0, 0, err
	}
	content, err := io.ReadAll(io.LimitReader(file, 256))
	if err = cmp.Or(err, file.Close()); err != nil {
		return 0, 0, err
	}
	text := strings.TrimSpace(string(content))
	mode := format.Standalone
	if strings.HasPrefix(text, formatPrefix(format.Cluster)) {
		mode = format.Cluster
	}
	number, known := strings.CutPrefix(text, formatPrefix(mode))
	version, err := strconv.Atoi(number)
	if !known || err != nil || version < 1 {
		return 0, 0, &fault.DamageError{Path: path, Err: fmt.Errorf("it says %q, which is not a format that this cairn knows", text)}
	}
	return mode, format.Version(version), nil
}

func (d *Dir) checkFormat() error {
	mode, version, err := d.readFormat()
	if errors.Is(err, fs.ErrNotExist) {
		d.IsNew = true
		if used, err := d.hasLogOrTables(); err != nil || used { // The format file is written before either.
			return cmp.Or(err, error(&fault.DamageError{Path: d.Path(FormatFile), Err: errors.New("it is missing")}))
		}
		return nil
	}
	if err = cmp.Or(err, version.RefuseUnknown(d.Root)); err != nil {
		return err
	}
	d.Format = version
	return d.AdoptMode(mode)
}

// SetFormat has the format file say a format and the folder's mode, unless it does.
func (d *Dir) SetFormat(version format.Version) error {
	if mode, said, err := d.readFormat(); err == nil && mode == d.Mode && said == version {
		return nil
	}
	return d.writeFormat(version)
}

// AllowFormat keeps out, durably, the binaries that cannot read a format.
func (d *Dir) AllowFormat(version format.Version) error {
	if err := version.RefuseUnknown("the data that is to be written"); err != nil {
		return err
	}
	switch _, said, err := d.readFormat(); {
	case err != nil:
		return d.writeFormat(format.Newest)
	case said < version:
		return d.writeFormat(version)
	}
	return wal.SyncDir(d.FS, d.Root) // An attempt that failed may have left it unsynced.
}

// AllowDamage keeps out the first release, whatever the data's format. That knows nothing of losses
// or of data that is set aside, and would serve older values, or an empty store, in their place.
func (d *Dir) AllowDamage() error { return d.AllowFormat(format.First + 1) }

// allowSideFormat is AllowFormat for the store in SidePath.
func (d *Dir) allowSideFormat() error {
	side := In(d.FS, d.SidePath())
	_, version, err := side.readFormat()
	if err != nil {
		return err
	}
	return d.AllowFormat(version)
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
