// Package examples holds engines to copy from, each run by this package's tests.
package examples

import "embed"

// Starters are the examples that `conform init` writes, each in its own folder.
//
//go:embed numpy/attention.py go/conform_test.go node/engine.mjs c/engine.c c/conform.h
var Starters embed.FS
