package codec

import (
	"strconv"
	"strings"
)

// The encoders of RESP2's types are redcon's. These add what RESP3 needs.

// The type bytes of RESP's aggregates and strings.
const (
	Array    = '*'
	Map      = '%'
	Set      = '~'
	Push     = '>'
	Bulk     = '$'
	Verbatim = '='
)

// AppendHeader appends a type byte and a length.
func AppendHeader(dst []byte, kind byte, length int) []byte {
	if uint(length) < 10 {
		return append(dst, kind, '0'+byte(length), '\r', '\n')
	}
	return append(strconv.AppendInt(append(dst, kind), int64(length), 10), '\r', '\n')
}

// AppendDouble appends a RESP3 double.
func AppendDouble(dst []byte, f float64) []byte {
	return append(AppendFloat(append(dst, ','), f), '\r', '\n')
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// OneLine makes text safe for a status or an error, which a line break would end.
func OneLine(text string) string { return lineBreaks.Replace(text) }
