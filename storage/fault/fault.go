// Package fault carries a failure out of code that returns no errors, such as a tree's, by a panic
// that a transaction recovers. It also has the errors for corrupt data, which all parts of a store share.
package fault

// raised is the panic that carries an error out of a transaction's body.
type raised struct{ err error }

// Must panics with a fault if err is not nil. Catch or Cause turns the fault back into err.
func Must(err error) {
	if err != nil {
		panic(raised{err})
	}
}

// Catch returns the error of body, or that of a fault in it. Other panics pass through.
func Catch(body func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = Cause(recovered)
			if err == nil {
				panic(recovered)
			}
		}
	}()
	return body()
}

// Cause returns the error that a recovered panic carries, or nil if Must did not raise it.
func Cause(recovered any) error {
	f, _ := recovered.(raised)
	return f.err
}
