package rdb

import "slices"

// BeginPayload comes before a payload that is too long for Body is read.
func (r *Reader) BeginPayload() { r.summing = true }

// EndPayload verifies the footer after such a payload's value.
func (r *Reader) EndPayload() {
	version := le.Uint16(r.Fixed(versionBytes))
	r.settle()
	if want := r.sum; r.Uint64() != want || version > Version {
		r.Fail(ErrFooter)
	}
}

// Body verifies a payload's footer, and returns what comes before it.
func Body(payload []byte) ([]byte, error) {
	end := len(payload) - FooterBytes
	if end < 0 || le.Uint16(payload[end:]) > Version && !IsValkeys(payload) {
		return nil, ErrFooter
	}
	// A writer that skips the checksum leaves zeros.
	if sum := le.Uint64(payload[end+versionBytes:]); sum != 0 && sum != updateChecksum(0, payload[:end+versionBytes]) {
		return nil, ErrFooter
	}
	return payload[:end], nil
}

// IsValkeys reports whether a payload, which must have a footer, uses Valkey's types.
func IsValkeys(payload []byte) bool {
	return le.Uint16(payload[len(payload)-FooterBytes:]) == ValkeyVersion
}

// WithoutChecksum returns a copy of a payload, which must have a footer, that passes Body whatever has been cut from it.
func WithoutChecksum(payload []byte) []byte {
	copied := slices.Clone(payload)
	clear(copied[len(copied)-FooterBytes+versionBytes:])
	return copied
}
