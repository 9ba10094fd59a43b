package sieve

import (
	"bytes"
	"slices"

	"cairn/codec/rdb"
	"cairn/dump"
)

func (r request) loadLibrary() error {
	if loads, err := r.admitLibrary(r.args[len(r.args)-1]); err != nil || !loads {
		return err
	}
	return r.run(r.args)
}

// admitLibrary reports whether a library loads. If not, it deletes the version that this one has replaced in Redis.
func (r request) admitLibrary(source []byte) (loads bool, err error) {
	failure := r.CheckLibrary(source)
	if failure == nil {
		return true, nil
	}
	o := dump.LibraryObstacle(source, failure)
	if err := r.deleteLibrary(o.Name); err != nil {
		return false, err
	}
	return false, r.tell(o)
}

func (r request) deleteLibrary(name []byte) error {
	if has, err := r.HasLibrary(name); err != nil || !has {
		return err
	}
	return r.run(Command{[]byte("FUNCTION"), []byte("DELETE"), name})
}

// restoreLibraries makes FUNCTION RESTORE a new payload, of the libraries that load.
func (r request) restoreLibraries() error {
	body, err := rdb.Body(r.args[2])
	if err != nil {
		return err
	}
	var kept bytes.Buffer
	in, out := rdb.NewReader(bytes.NewReader(body)), rdb.NewWriter(&kept)
	for in.Offset() < int64(len(body)) {
		opcode, source := in.Uint8(), in.String(nil)
		if opcode != rdb.OpFunction || in.Err() != nil {
			return r.run(r.args) // It fails.
		}
		if loads, err := r.admitLibrary(source); err != nil {
			return err
		} else if loads {
			out.Byte(opcode)
			out.String(source)
		}
	}
	if err := out.Footer(); err != nil {
		return err
	}
	return r.run(slices.Replace(slices.Clone(r.args), 2, 3, kept.Bytes()))
}
