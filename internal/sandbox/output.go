package sandbox

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"
)

// Each stream keeps this much of its start and as much of its end.
const keptBytes = 2 << 20

// capture collects a command's output in bounded memory.
type capture struct {
	mu                       sync.Mutex
	stdout, stderr, combined clip
}

func (c *capture) writers() (stdout, stderr io.Writer) {
	return streamWriter{c, &c.stdout}, streamWriter{c, &c.stderr}
}

// take replaces what c holds with the output of another, which is complete.
func (c *capture) take(other *capture) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stdout, c.stderr, c.combined = other.stdout, other.stderr, other.combined
}

// note adds a line of the sandbox's own to stderr.
func (c *capture) note(text string) {
	_, stderr := c.writers()
	_, _ = fmt.Fprintf(stderr, "\ncode-runner: %s\n", text)
}

func (c *capture) finish(exitCode int) Output {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := Output{ExitCode: exitCode, Truncated: c.combined.truncated(), Combined: c.combined.String()}
	switch {
	case c.stderr.total == 0:
		out.Stdout = out.Combined
	case c.stdout.total == 0:
		out.Stderr = out.Combined
	default:
		out.Stdout, out.Stderr = c.stdout.String(), c.stderr.String()
	}
	return out
}

type streamWriter struct {
	capture *capture
	stream  *clip
}

func (w streamWriter) Write(p []byte) (int, error) {
	w.capture.mu.Lock()
	defer w.capture.mu.Unlock()
	_, _ = w.stream.Write(p)
	return w.capture.combined.Write(p)
}

// clip is the head and tail of a stream. It grows only as output arrives.
type clip struct {
	head  []byte
	tail  []byte // a ring once it is full, whose oldest byte is at next
	next  int
	total int64
}

// Write never fails.
func (c *clip) Write(p []byte) (int, error) {
	c.total += int64(len(p))
	rest := p
	for _, part := range []*[]byte{&c.head, &c.tail} {
		n := min(len(rest), keptBytes-len(*part))
		*part = append(*part, rest[:n]...)
		rest = rest[n:]
	}
	for len(rest) > 0 {
		n := copy(c.tail[c.next:], rest)
		c.next = (c.next + n) % keptBytes
		rest = rest[n:]
	}
	return len(p), nil
}

func (c *clip) truncated() bool { return c.total > 2*keptBytes }

func (c *clip) String() string {
	head, tail := string(c.head), string(c.tail[c.next:])+string(c.tail[:c.next])
	if !c.truncated() {
		return head + tail
	}
	head, tail = cutEnd(head), cutStart(tail)
	return fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", head, c.total-int64(len(head)+len(tail)), tail)
}

// Half a line could read as another test's result, so cuts fall between lines
// unless the line is longer than this.
const longLine = 4 << 10

func cutEnd(text string) string {
	if at := strings.LastIndexByte(text, '\n'); at >= len(text)-longLine {
		return text[:at]
	}
	at := len(text) - 1
	for at > len(text)-utf8.UTFMax && !utf8.RuneStart(text[at]) {
		at--
	}
	return text[:at]
}

func cutStart(text string) string {
	if at := strings.IndexByte(text[:longLine], '\n'); at >= 0 {
		return text[at+1:]
	}
	at := 0
	for at < utf8.UTFMax && !utf8.RuneStart(text[at]) {
		at++
	}
	return text[at:]
}
