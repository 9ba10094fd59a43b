package rdb

// An array's elements each have one of these forms.
const (
	arrayString = iota
	arrayInteger
	arrayDouble
	arrayShortString
)

// SkipArray reads a value of TypeArray, and keeps nothing.
func (r *Reader) SkipArray() {
	count := r.Length()
	if hasCursor := r.Length(); hasCursor != 0 {
		r.Length()
	}
	for ; count > 0 && r.err == nil; count-- {
		r.Length() // Its index.
		switch r.Length() {
		case arrayString, arrayShortString:
			r.SkipString()
		case arrayInteger, arrayDouble:
			r.Fixed(8)
		default:
			r.Fail(Malformed("an array has an unknown kind of element"))
		}
	}
}

// SkipKeyMetadata reads what follows OpKeyMetadata: the data that modules have attached to the next key.
func (r *Reader) SkipKeyMetadata() {
	const classBytes = 4
	for range r.Counted {
		r.Fixed(classBytes)
		r.SkipModuleData()
	}
}
