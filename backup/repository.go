package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// transfers is how many objects are on their way at once.
const transfers = 4

var (
	// ErrDamaged is wrapped by the error for an object that is missing or not as it was written.
	ErrDamaged = errors.New("the backup is damaged")
	// ErrConflict is returned to the slower of two backups into one destination.
	ErrConflict = errors.New("another backup has written to the destination meanwhile")

	errNoBackup = errors.New("holds no backup")
	errNoFormat = errors.New("is missing")
)

func damaged(name string, cause any) error { return fmt.Errorf("%w: %s: %v", ErrDamaged, name, cause) }

// These constructors fail only for invalid options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(pieceBytes))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxObjectBytes))
		return d
	})
)

// Repository is the backups in a destination, as they were when it was opened.
type Repository struct {
	// Chains are oldest first.
	Chains []Chain
	// Damage tells of steps that belong to no chain, since a manifest is missing or unreadable.
	Damage []error
	// AcceptDamage lets Restore go on with tables that were damaged before they were copied.
	AcceptDamage bool

	dest Destination
	// last is the highest number that a manifest has, and head is that manifest if it ends a chain.
	last int64
	head *manifest
}

// Open reads what a destination holds, which must be at least one step.
func Open(ctx context.Context, dest Destination) (*Repository, error) {
	r := &Repository{dest: dest}
	if err := r.checkFormat(ctx); err != nil {
		return nil, err
	}
	if err := r.load(ctx); err != nil {
		return nil, err
	}
	if r.last == 0 {
		return nil, fmt.Errorf("%s %w", dest, errNoBackup)
	}
	return r, nil
}

// openOrCreate is Open for a writer.
func openOrCreate(ctx context.Context, dest Destination, observer Observer) (*Repository, error) {
	r := &Repository{dest: dest}
	err := r.checkFormat(ctx)
	if errors.Is(err, errNoFormat) {
		observer.Warn(fmt.Sprintf("%s had lost its %s, which is written again", dest, formatObject))
	}
	if errors.Is(err, errNoBackup) || errors.Is(err, errNoFormat) {
		format := fmt.Appendln(nil, formatLine())
		if err = ignoreExisting(dest.Create(ctx, formatObject, format)); err == nil && dest.Create(ctx, formatObject, format) == nil {
			observer.Warn(fmt.Sprintf("%s has no conditional writes: never run two backups into it at once", dest))
		}
	}
	if err != nil {
		return nil, err
	}
	return r, r.load(ctx)
}

func ignoreExisting(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (r *Repository) checkFormat(ctx context.Context) error {
	content, err := r.dest.Read(ctx, formatObject)
	if errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(r.explainFormat(ctx, errNoFormat), fmt.Errorf("%s %w", r.dest, errNoBackup))
	} else if err != nil {
		return err
	}
	number, known := strings.CutPrefix(strings.TrimSpace(string(content)), formatPrefix)
	switch version, err := strconv.Atoi(number); {
	case !known || err != nil || version < 1:
		fault := fmt.Errorf("says %.40q", content)
		return cmp.Or(r.explainFormat(ctx, fault), fmt.Errorf("%s is not a cairn backup: its %s %w", r.dest, formatObject, fault))
	case version > formatVersion:
		return fmt.Errorf("%s is in backup format %d, but this cairn reads only up to format %d: upgrade cairn", r.dest, version, formatVersion)
	}
	return nil
}

func formatLine() string { return formatPrefix + strconv.Itoa(formatVersion) }

// explainFormat says how to mend a faulty format object. It is nil if there are no steps to get back by that.
func (r *Repository) explainFormat(ctx context.Context, fault error) error {
	if numbers, err := r.numbers(ctx); err != nil || len(numbers) == 0 {
		return err
	}
	return fmt.Errorf("%s has manifests, but its %s %w: write that file again with the one line %q, and run `cairn backup verify`",
		r.dest, formatObject, fault, formatLine())
}

// numbers lists the manifests in order.
func (r *Repository) numbers(ctx context.Context) ([]int64, error) {
	listing, err := r.dest.List(ctx, manifestFolder)
	var numbers []int64
	for _, name := range listing.Names() {
		if number, ok := stepOf(name); ok && name == manifestName(number) {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// load finds the chains, from the newest back. It reads one manifest of each.
func (r *Repository) load(ctx context.Context) error {
	numbers, err := r.numbers(ctx)
	if err != nil || len(numbers) == 0 {
		return err
	}
	r.last = numbers[len(numbers)-1]
	var read []*manifest
	for i := len(numbers) - 1; i >= 0; i-- {
		m, err := r.manifest(ctx, numbers[i])
		if errors.Is(err, ErrDamaged) {
			r.Damage = append(r.Damage, err)
			continue
		} else if err != nil {
			return err
		}
		read = append(read, m)
		first := i
		for first > 0 && numbers[first] > m.Chain.First && numbers[first-1] == numbers[first]-1 {
			first--
		}
		if i = first; numbers[first] == m.Chain.First {
			if r.Chains = append(r.Chains, m.Chain); m.Chain.Last == r.last {
				r.head = m
			}
		} else if first > 0 || len(r.Chains) == 0 { // An interrupted pruning leaves the oldest steps without a base.
			r.Damage = append(r.Damage, damaged(manifestName(numbers[first]-1), "it is missing"))
		}
	}
	slices.Reverse(r.Chains)
	for _, m := range read {
		r.supersede(m.Superseded)
	}
	return nil
}

// clone returns the repository as it is now, whatever is published through r from here on.
func (r *Repository) clone() *Repository {
	copied := *r
	copied.Chains = slices.Clone(r.Chains)
	return &copied
}

func (r *Repository) read(ctx context.Context, name string) ([]byte, error) {
	compressed, err := r.dest.Read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(name, "it is missing")
	} else if err != nil {
		return nil, err
	}
	content, err := decoder().DecodeAll(compressed, nil)
	if err != nil {
		return nil, damaged(name, err)
	}
	return content, nil
}

func (r *Repository) manifest(ctx context.Context, number int64) (*manifest, error) {
	content, err := r.read(ctx, manifestName(number))
	if err != nil {
		return nil, err
	}
	var m manifest
	if err := json.Unmarshal(content, &m); err != nil {
		return nil, damaged(manifestName(number), err)
	}
	if m.Chain.Last != number || m.Chain.First < 1 || m.Chain.First > number {
		return nil, damaged(manifestName(number), "it describes another step")
	}
	m.Chain.Taken = max(m.Chain.Taken, m.Chain.End.Time)
	return &m, nil
}

func (r *Repository) piece(ctx context.Context, p piece) ([]byte, error) {
	content, err := r.read(ctx, p.name())
	if err == nil && (int64(len(content)) != p.Bytes || hashOf(content) != p.SHA256) {
		return nil, damaged(p.name(), "its checksum is wrong")
	}
	return content, err
}

// storePiece returns how much space the piece takes. It replaces one that an interrupted step has left, if that is damaged.
func (r *Repository) storePiece(ctx context.Context, p piece, content []byte) (int64, error) {
	compressed := encoder().EncodeAll(content, nil)
	err := r.dest.Create(ctx, p.name(), compressed)
	if errors.Is(err, fs.ErrExist) {
		if _, err = r.piece(ctx, p); errors.Is(err, ErrDamaged) {
			err = cmp.Or(r.dest.Delete(ctx, p.name()), ignoreExisting(r.dest.Create(ctx, p.name(), compressed)))
		}
	}
	return int64(len(compressed)), err
}
