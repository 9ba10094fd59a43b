package codec

import "strings"

// AppendRepr appends text in double quotes, on one line of ASCII that SplitArgs reads back.
func AppendRepr(dst, text []byte) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	for _, c := range text {
		if c >= ' ' && c <= '~' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if i := strings.IndexByte("\"\\\n\r\t\a\b", c); i >= 0 {
			dst = append(dst, '\\', `"\nrtab`[i])
		} else {
			dst = append(dst, '\\', 'x', digits[c>>4], digits[c&15])
		}
	}
	return append(dst, '"')
}
