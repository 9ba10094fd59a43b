// Package rdb reads and writes Redis's serialization format, as streams.
//
// A payload, as of DUMP and FUNCTION DUMP, is a body, the format's version in two
// bytes, and a checksum of both in eight.
package rdb

import (
	"encoding/binary"
	"errors"
	"hash/crc64"
)

// Version is the format of Redis 8.8. Older ones are read too.
const Version = 14

// Opcodes stand where the type of a value would.
const (
	OpFunction           = 245 // A string follows: the source of a library.
	OpPrereleaseFunction = 246 // Of Redis 7.0's release candidates.
)

// The first byte of a length says how it is encoded.
const (
	length6Bit    = 0x00
	length14Bit   = 0x40
	length32Bit   = 0x80
	length64Bit   = 0x81
	stringInt8    = 0xc0
	stringInt16   = 0xc1
	stringInt32   = 0xc2
	stringLZF     = 0xc3
	lengthTagMask = 0xc0
)

const (
	versionBytes = 2
	// FooterBytes is what a payload has after its body.
	FooterBytes = versionBytes + 8
)

var (
	// ErrFooter is returned for a payload of a later version, or with a wrong checksum.
	ErrFooter = errors.New("DUMP payload version or checksum are wrong")
	// ErrFormat is returned for data that breaks the format.
	ErrFormat = errors.New("bad RDB data")
	// ErrTooLong is returned for a string that is longer than the caller allows.
	ErrTooLong = errors.New("an RDB string is too long")
)

var (
	be, le   = binary.BigEndian, binary.LittleEndian
	crcTable = crc64.MakeTable(0x95AC9329AC4BC9B5)
)

// updateChecksum is the CRC-64 of Jones, which unlike Go's inverts nothing.
func updateChecksum(sum uint64, data []byte) uint64 { return ^crc64.Update(^sum, crcTable, data) }

// Body verifies a payload's footer, and returns what comes before it.
func Body(payload []byte) ([]byte, error) {
	end := len(payload) - FooterBytes
	if end < 0 || le.Uint16(payload[end:]) > Version {
		return nil, ErrFooter
	}
	// A writer that skips the checksum leaves zeros.
	if sum := le.Uint64(payload[end+versionBytes:]); sum != 0 && sum != updateChecksum(0, payload[:end+versionBytes]) {
		return nil, ErrFooter
	}
	return payload[:end], nil
}
