package corpus

import "github.com/attnconform/attnconform/attn"

// Case is one stored problem, in the BHLD layout, with what is known about it.
type Case struct {
	Name    string // the file's name, without folder or extension
	Path    string // where it was read from; empty for a built-in case
	Builtin bool   // it ships with the suite
	Note    string // what it catches
	Source  string // the engine that got it wrong, or a public report

	// Before holds calls to make first, for a fault that needs earlier calls.
	Before  []*attn.Problem
	Problem *attn.Problem
	// MustReject marks a problem that is invalid on purpose.
	MustReject bool

	Got      attn.Outputs // an engine's answer, if one is stored
	Expected attn.Outputs // the oracle's, in f64, if it is stored

	Notices []string // what reading the file ignored
}
