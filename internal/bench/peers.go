package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

//go:embed peers.py
var peersScript string

// peers is a Python process that times PyTorch and onnxruntime.
type peers struct {
	versions map[string]string
	process  *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

func startPeers(python string) (*peers, error) {
	process := exec.Command(python, "-c", peersScript)
	process.Stderr = os.Stderr
	// These would hold the peers to slower code or to fewer threads.
	process.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name == "OPENBLAS_CORETYPE" || strings.HasSuffix(name, "_NUM_THREADS")
	})
	requests, errIn := process.StdinPipe()
	replies, errOut := process.StdoutPipe()
	if err := errors.Join(errIn, errOut, process.Start()); err != nil {
		return nil, err
	}
	p := &peers{process: process, requests: requests, replies: json.NewDecoder(replies)}
	if err := p.replies.Decode(&p.versions); err != nil {
		return nil, errors.Join(fmt.Errorf("%s must have torch, onnx and onnxruntime", python), p.close())
	}
	return p, nil
}

func (p *peers) measure(t trial) (timings, error) {
	var seconds timings
	if err := errors.Join(json.NewEncoder(p.requests).Encode(t), p.replies.Decode(&seconds)); err != nil {
		return nil, fmt.Errorf("the peers stopped on shape %v: %w", t.Shape, err)
	}
	return seconds, nil
}

func (p *peers) close() error { return errors.Join(p.requests.Close(), p.process.Wait()) }
