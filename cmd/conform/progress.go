package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// progress is one line on a terminal, redrawn in place. Elsewhere it prints nothing.
type progress struct {
	mutex sync.Mutex
	out   io.Writer
	width int
	drawn time.Time
}

func newProgress() *progress {
	if isTerminal(os.Stderr) {
		return &progress{out: os.Stderr}
	}
	return &progress{out: io.Discard}
}

func (p *progress) update(done, total int) {
	const bar = 30
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if done != total && time.Since(p.drawn) < 100*time.Millisecond {
		return
	}
	p.drawn = time.Now()
	if total <= 0 {
		p.draw(fmt.Sprintf("%d cases", done))
		return
	}
	p.draw(fmt.Sprintf("[%-*s] %d/%d", bar, strings.Repeat("=", bar*min(done, total)/total), done, total))
}

func (p *progress) say(text string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.draw(text)
}

func (p *progress) clear() { p.say("") }

func (p *progress) draw(text string) {
	fmt.Fprintf(p.out, "\r%-*s\r", p.width, text)
	p.width = len(text)
}
