package storage

import (
	"cmp"
	"fmt"
	"strconv"
)

// Mode says how a store sorts its keys. A directory keeps the one that it was made in.
type Mode uint8

const (
	// AnyMode takes the mode of the data, and is Standalone where there is none.
	AnyMode Mode = iota
	// Standalone sorts keys by name.
	Standalone
	// Cluster sorts them by hash slot first, and has one database.
	Cluster
)

func (m Mode) String() string {
	return [...]string{Standalone: "standalone", Cluster: "cluster"}[cmp.Or(m, Standalone)]
}

// formatPrefix is the format file's text before its number.
func (m Mode) formatPrefix() string { return "cairn " + m.String() + " " }

func (d *directory) writeFormat() error {
	return d.writeFile(formatFile, d.mode.formatPrefix()+strconv.Itoa(FormatVersion)+"\n")
}

// adoptMode takes the mode of the data, unless another was asked for.
func (d *directory) adoptMode(found Mode) error {
	if d.mode == AnyMode {
		d.mode = found
	} else if d.mode != found {
		setting := map[Mode]string{Standalone: "no", Cluster: "yes"}
		return fmt.Errorf("%s holds %s data: set cluster-enabled %s, or convert it with `cairn export` and then `cairn import --cluster-enabled %s` into a new directory",
			d.root, found, setting[found], setting[d.mode])
	}
	return nil
}

// settleMode makes the directory and the catalog agree. Only the catalog of a
// restored base knows the mode that it was made in.
func (s *Store) settleMode() error {
	said := cmp.Or(s.dir.mode, Standalone)
	s.catalog.mode = cmp.Or(s.catalog.mode, said)
	if err := s.dir.adoptMode(s.catalog.mode); err != nil {
		return err
	}
	if s.Mode() == Cluster && s.databases != clusterDatabases { // Once the store is open, others read it.
		s.databases = clusterDatabases
	}
	s.catalog.grow(s.databases)
	if s.Mode() != said {
		return s.dir.writeFormat()
	}
	return nil
}

// Mode is Standalone or Cluster.
func (s *Store) Mode() Mode { return s.dir.mode }
