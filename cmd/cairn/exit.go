package main

import "errors"

// exitError is a failure whose exit code is not the usual 1.
type exitError struct {
	code int
	error
}

func exitCodeOf(err error) int {
	if exit, hasCode := errors.AsType[exitError](err); hasCode {
		return exit.code
	}
	return 1
}
