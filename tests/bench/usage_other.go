//go:build !linux

package main

import (
	"errors"
	"os"
)

func dropPages(*os.File) error { return errors.New("evicting files from the page cache needs Linux") }
