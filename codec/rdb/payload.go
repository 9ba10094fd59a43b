package rdb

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
