package codec

// maxGlobStars is where Redis gives up. Adjacent stars count once, and final ones not at all.
const maxGlobStars = 1000

// MatchGlob reports whether text matches one of Redis's patterns, made of *, ?,
// [sets] and \ escapes. It takes no more than len(pattern) * len(text) steps.
func MatchGlob(pattern, text []byte) bool {
	if len(text) == 0 {
		return len(pattern) == 0
	}
	p, star, starText, stars := 0, -1, 0, 0
	for t := 0; t < len(text); {
		if p < len(pattern) && pattern[p] == '*' {
			if p++; p == len(pattern) {
				return true
			}
			if pattern[p] != '*' {
				if stars++; stars > maxGlobStars {
					return false
				}
			}
			star, starText = p, t
			continue
		}
		if size, ok := matchOne(pattern[p:], text[t]); ok {
			p, t = p+size, t+1
			continue
		}
		if star < 0 {
			return false
		}
		starText++ // Only the last star ever needs to take more.
		p, t = star, starText
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchOne matches c against the pattern's first element, and returns that element's size.
func matchOne(pattern []byte, c byte) (size int, ok bool) {
	switch {
	case len(pattern) == 0:
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchSet(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

// matchSet lets a set that is not closed run to the pattern's end.
func matchSet(pattern []byte, c byte) (size int, ok bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for i < len(pattern) && pattern[i] != ']' {
		switch rest := pattern[i:]; {
		case rest[0] == '\\' && len(rest) > 1:
			ok, i = ok || rest[1] == c, i+2
		case len(rest) > 2 && rest[1] == '-':
			// Redis compares the ends of a range as C's signed chars.
			a, b := int8(rest[0]), int8(rest[2])
			ok, i = ok || min(a, b) <= int8(c) && int8(c) <= max(a, b), i+3
		default:
			ok, i = ok || rest[0] == c, i+1
		}
	}
	return min(i+1, len(pattern)), ok != negated
}

// GlobPrefix returns what every text that matches the pattern begins with.
func GlobPrefix(pattern []byte) []byte {
	var prefix []byte
	for i := 0; i < len(pattern) && pattern[i] != '*' && pattern[i] != '?' && pattern[i] != '['; i++ {
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		prefix = append(prefix, pattern[i])
	}
	return prefix
}
