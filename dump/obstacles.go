package dump

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"cairn/codec/rdb"
	"cairn/dump/obstacle"
	"cairn/storage"
	"cairn/types"
	"cairn/types/kinds"
)

// KeyObstacle is a key that can be left out for a cause.
func KeyObstacle(cause UnsupportedError, db int, name []byte) obstacle.Obstacle {
	return obstacle.Obstacle{Cause: string(cause), Remedy: obstacle.LeaveOut, Subject: obstacle.Key, DB: db, Name: name}
}

// LibraryObstacle is a library of functions that has failed to load.
func LibraryObstacle(source []byte, failure error) obstacle.Obstacle {
	return obstacle.Obstacle{
		Cause: "a library of functions that does not load", Remedy: obstacle.LeaveOut,
		Subject: obstacle.Library, Name: []byte(libraryName(source)), Detail: failure.Error(),
	}
}

// DatabaseObstacle is a key in a database beyond the given number. A cluster has one.
func DatabaseObstacle(db int, name []byte, databases int, mode storage.Mode) obstacle.Obstacle {
	o := obstacle.Obstacle{
		Cause: fmt.Sprintf("database %d, while databases is %d", db, databases), Remedy: obstacle.MoreDatabases,
		Subject: obstacle.Key, DB: db, Name: name,
	}
	if mode == storage.Cluster {
		o.Cause, o.Remedy = fmt.Sprintf("database %d in a cluster", db), obstacle.OneDatabase
	}
	return o
}

// LackedType takes what Redis's TYPE says of a key, and returns "" if cairn reads such values.
func LackedType(name string) UnsupportedError {
	reads := func(kind *types.Kind) bool {
		return kind.Name == name && len(kind.RDB.Reads) > 0 ||
			slices.ContainsFunc(kind.RDB.Modules, func(id uint64) bool { return rdb.ModuleName(id) == name })
	}
	switch {
	case slices.ContainsFunc(kinds.All, reads):
		return ""
	case len(name) == rdb.ModuleNameLetters:
		return moduleType(obstacle.Printable(name))
	}
	return UnsupportedError("the type " + obstacle.Printable(name))
}

func moduleType(name string) UnsupportedError { return UnsupportedError("the module type " + name) }

// SiftPayload returns what cairn can take of a payload from DUMP, and the cause if that is not all: nil for a
// value of a type that it lacks, and otherwise the value without metadata. It leaves damage for ReadPayload to find.
func SiftPayload(payload []byte) (rest []byte, cause UnsupportedError) {
	if len(payload) < rdb.FooterBytes {
		return payload, ""
	}
	d := &types.Decoder{Reader: rdb.NewReader(bytes.NewReader(payload)), Valkey: rdb.IsValkeys(payload)}
	rest, valueType := payload, d.Uint8()
	if valueType == rdb.OpKeyMetadata && !d.Valkey {
		d.SkipKeyMetadata()
		start := int(d.Offset())
		if _, err := rdb.Body(payload); err != nil || d.Err() != nil || start > len(payload)-rdb.FooterBytes {
			return payload, ""
		}
		rest, cause, valueType = rdb.WithoutChecksum(payload[start:]), errKeyMetadata, d.Uint8()
	}
	if _, err := kindToRead(d, valueType); err != nil && d.Err() == nil {
		if lacked, ok := errors.AsType[UnsupportedError](err); ok {
			return nil, lacked
		}
	}
	return rest, cause
}
