// Package rdb reads and writes Redis's serialization format, as streams. It knows
// the format's pieces, and leaves it to the packages under types to make values of them.
//
// A payload, as of DUMP and FUNCTION DUMP, is a body, the format's version in two
// bytes, and a checksum of both in eight. A file is a header, records, OpEnd and a checksum.
package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc64"
)

const (
	// Version is the format of Redis 8.8.
	Version = 14
	// LastSharedVersion is the newest format that both Redis and Valkey read.
	LastSharedVersion = 11
	// ValkeyVersion is the format of Valkey 9, which parted from Redis's after that.
	ValkeyVersion = 80

	firstSummedVersion = 5
	firstLongVersion   = 8 // With lengths of 64 bits.
)

// Opcodes stand where the type of a value would.
const (
	OpKeyMetadata        = 243 // In Valkey's files, a slot import instead.
	OpSlotInfo           = 244
	OpFunction           = 245 // A string follows: the source of a library.
	OpPrereleaseFunction = 246 // Of Redis 7.0's release candidates.
	OpModuleAux          = 247
	OpIdleTime           = 248
	OpFrequency          = 249
	OpAux                = 250
	OpDatabaseSize       = 251
	OpDeadlineMillis     = 252
	OpDeadlineSeconds    = 253
	OpSelect             = 254
	OpEnd                = 255
)

// The types of value, each in its encodings.
const (
	TypeString                      = 0
	TypeList                        = 1
	TypeSet                         = 2
	TypeSortedSetText               = 3
	TypeHash                        = 4
	TypeSortedSet                   = 5
	TypePrereleaseModule            = 6
	TypeModule                      = 7
	TypeHashZipmap                  = 9
	TypeListZiplist                 = 10
	TypeSetIntset                   = 11
	TypeSortedSetZiplist            = 12
	TypeHashZiplist                 = 13
	TypeListZiplists                = 14
	TypeStream1                     = 15
	TypeHashListpack                = 16
	TypeSortedSetListpack           = 17
	TypeListListpacks               = 18
	TypeStream2                     = 19 // Adds the counts of entries added and read.
	TypeSetListpack                 = 20
	TypeStream3                     = 21 // Adds when a consumer was last active.
	TypePrereleaseTimedHash         = 22
	TypePrereleaseTimedHashListpack = 23
	TypeTimedHash                   = 24
	TypeTimedHashListpack           = 25
	TypeStream4                     = 26 // Adds producers' tokens.
	TypeStream5                     = 27 // Adds entries that were given back.
	TypeArray                       = 28

	// TypeValkeyTimedHash is the last of Valkey's types, and the only one that differs.
	TypeValkeyTimedHash = 22
)

// VersionOf returns the oldest version that has a type, as far back as DUMP goes.
func VersionOf(valueType byte) int {
	switch valueType {
	case TypeSortedSet, TypeModule:
		return 8
	case TypeStream1:
		return 9
	case TypeStream2, OpFunction:
		return 10
	case TypeStream3:
		return 11
	case TypeTimedHash:
		return 12
	case TypeStream4:
		return 13
	case TypeStream5:
		return 14
	case OpAux:
		return 7
	}
	return 6
}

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
	// ErrFormat is wrapped by errors about data that breaks the format.
	ErrFormat = errors.New("bad RDB data")
	// ErrTooLong is returned for a string that is longer than the caller allows.
	ErrTooLong = errors.New("an RDB string is too long")
)

// Malformed returns an ErrFormat with its reason.
func Malformed(reason string) error { return fmt.Errorf("%w: %s", ErrFormat, reason) }

var (
	be, le   = binary.BigEndian, binary.LittleEndian
	crcTable = crc64.MakeTable(0x95AC9329AC4BC9B5)
)

// updateChecksum is the CRC-64 of Jones, which unlike Go's inverts nothing.
func updateChecksum(sum uint64, data []byte) uint64 { return ^crc64.Update(^sum, crcTable, data) }
