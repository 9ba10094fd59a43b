package safefile

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
)

// endBytes is how much of each end of a file its fingerprint covers.
const endBytes = 16 << 10

// Fingerprint is a file's size and a hash of its two ends. That tells apart files which
// end in a checksum, however large they are, without reading them through.
type Fingerprint string

// Fingerprinter finds the fingerprint of what is written to it.
type Fingerprinter struct {
	size       int64
	head, tail []byte
}

func (f *Fingerprinter) Write(b []byte) (int, error) {
	f.size += int64(len(b))
	f.head = append(f.head, b[:min(len(b), endBytes-len(f.head))]...)
	f.tail = append(f.tail, b[max(0, len(b)-endBytes):]...)
	f.tail = f.tail[max(0, len(f.tail)-endBytes):]
	return len(b), nil
}

// Fingerprint is that of all that was written so far.
func (f *Fingerprinter) Fingerprint() Fingerprint {
	return Fingerprint(fmt.Sprintf("%d-%x", f.size, sha256.Sum256(slices.Concat(f.head, f.tail))))
}

// FingerprintOf fails for anything but a regular file.
func FingerprintOf(path string) (Fingerprint, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // It was only read.
	f := Fingerprinter{size: info.Size()}
	if f.head, err = io.ReadAll(io.NewSectionReader(file, 0, endBytes)); err != nil {
		return "", err
	}
	f.tail, err = io.ReadAll(io.NewSectionReader(file, max(0, f.size-endBytes), endBytes))
	return f.Fingerprint(), err
}
