package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// maxObjectBytes bounds what is read into memory. Only the manifest of a base of terabytes comes near it.
const maxObjectBytes = 256 << 20

var errTooLarge = errors.New("it is too large to be part of a backup")

// Destination stores small objects, whose names are "name" or "folder/name".
type Destination interface {
	// Create makes an object appear whole and durably, or fails with fs.ErrExist.
	Create(ctx context.Context, name string, content []byte) error
	// Read fails with fs.ErrNotExist for a missing object.
	Read(ctx context.Context, name string) ([]byte, error)
	// List gives the objects in a folder. An unfinished Create may have
	// left one whose name begins with the name that it was given.
	List(ctx context.Context, folder string) (Listing, error)
	// Delete succeeds for a missing object too.
	Delete(ctx context.Context, name string) error
	fmt.Stringer
}

// Listing has the sizes of objects, by their full names.
type Listing map[string]int64

// Names are sorted.
func (l Listing) Names() []string { return slices.Sorted(maps.Keys(l)) }

// OpenDestination takes a directory's path or s3://bucket/prefix.
func OpenDestination(location string, options S3Options) (Destination, error) {
	switch scheme, rest, isURL := strings.Cut(location, "://"); {
	case location == "":
		return nil, errors.New("the destination is empty")
	case !isURL:
		return directory(location), nil
	case scheme == "s3":
		return openBucket(rest, options)
	default:
		return nil, fmt.Errorf("a destination is a directory or an s3:// URL, not %s://", scheme)
	}
}

func readObject(from io.ReadCloser) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, maxObjectBytes+1))
	if len(content) > maxObjectBytes {
		err = errTooLarge
	}
	_ = from.Close() // It was only read.
	return content, err
}
