// Package corpus reads and writes case files, and holds the built-in ones.
//
// A case file is one safetensors file, so any framework can make one:
//
//	save_file({"q": q, "k": k, "v": v, "out": out}, path, metadata={"causal": "true"})
//
// Reading accepts the usual spellings of names and values, and refuses whatever
// could mean two things. Writing is deterministic and keeps every bit.
// docs/corpus.md defines the format.
package corpus
