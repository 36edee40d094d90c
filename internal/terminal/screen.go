package terminal

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// Screen is one output stream. On a terminal it can keep a live block of lines
// below whatever is written to it. It is safe for concurrent use.
type Screen struct {
	out    io.Writer
	size   func() (width, height int) // nil unless out is a terminal
	colour bool
	block  *block
	typed  Typed
}

// block is the live part of a terminal, which its screens share.
type block struct {
	mu      sync.Mutex
	owner   *Screen
	lines   []string // as last rendered
	drawn   []int    // the width of each line now showing
	midLine bool     // the last write did not end its line
}

// New returns a screen that writes to out. It uses colour only on a terminal,
// and not when NO_COLOR is set. TERM=dumb counts as no terminal.
func New(out io.Writer) *Screen {
	s := &Screen{out: out, block: &block{}}
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return s
	}
	s.colour = os.Getenv("NO_COLOR") == ""
	s.size = func() (int, int) {
		width, height, err := term.GetSize(int(file.Fd()))
		if err != nil || width == 0 || height == 0 {
			return 80, 24
		}
		return width, height
	}
	return s
}

// Beside returns a screen for a second stream, such as stderr beside stdout.
// What is written to either goes above the other's live block.
func (s *Screen) Beside(out io.Writer) *Screen {
	other := New(out)
	other.block = s.block
	return other
}

// IsTerminal reports whether [Screen.Live] shows anything.
func (s *Screen) IsTerminal() bool { return s.size != nil }

// Columns is the terminal's width, or a very large number when there is none.
func (s *Screen) Columns() int {
	if s.size == nil {
		return math.MaxInt32
	}
	width, _ := s.size()
	return width
}

// Write prints p, as it is, above the live block.
func (s *Screen) Write(p []byte) (int, error) {
	b := s.block
	b.mu.Lock()
	defer b.mu.Unlock()
	b.show(nil)
	n, err := s.out.Write(p)
	if s.IsTerminal() && n > 0 {
		b.midLine = p[n-1] != '\n'
	}
	b.show(b.lines)
	return n, err
}

// Live keeps render's lines at the foot of the terminal, cut to its size and
// redrawn ten times a second, until stop erases them. Without a terminal it does
// nothing. render runs on another goroutine and must return cleaned text. A
// second block takes the place of the first. stop may be called twice.
func (s *Screen) Live(render func() []string) (stop func()) {
	if !s.IsTerminal() {
		return func() {}
	}
	quit, done := make(chan struct{}), make(chan struct{})
	s.redraw(render())
	go func() {
		defer close(done)
		ticker := time.NewTicker(frame)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				s.redraw(render())
			case <-quit:
				s.redraw(nil)
				return
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(quit)
		<-done
	})
}

func (s *Screen) redraw(lines []string) {
	b := s.block
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owner = s
	b.lines = lines
	b.show(lines)
}

// show replaces the block with lines in one write, so that it does not flicker.
// The cursor is never hidden: a killed process could not bring it back.
func (b *block) show(lines []string) {
	if b.midLine {
		lines = nil
	}
	if len(b.drawn) == 0 && len(lines) == 0 {
		return
	}
	width, height := b.owner.size()
	var text bytes.Buffer
	if len(b.drawn) > 0 {
		rows := 0
		for _, columns := range b.drawn { // a terminal that has narrowed has folded them
			rows += max(1, (columns+width-1)/width)
		}
		// Erasing down from the top left corner would make tmux keep each frame in
		// its history, so the first row is erased alone, and the rest from column 2.
		fmt.Fprintf(&text, "\r\x1b[%dA\x1b[K\x1b[C\x1b[J\r", rows)
	}
	// A line that scrolled off the top could not be erased.
	room := max(1, height-1)
	if len(lines) > room {
		lines = append(lines[:room-1:room-1], fmt.Sprintf("… and %d more", len(lines)-room+1))
	}
	b.drawn = b.drawn[:0]
	for _, line := range lines {
		line = Fit(line, width-1)
		b.drawn = append(b.drawn, Width(line))
		text.WriteString(line + "\n")
	}
	_, _ = b.owner.out.Write(text.Bytes())
}

const frame = 100 * time.Millisecond

// Spinner returns the glyph that shows, at this moment, that work goes on.
func Spinner() string {
	glyphs := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(glyphs[time.Now().UnixMilli()/frame.Milliseconds()%int64(len(glyphs))])
}

// Style is a way to show text.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

const reset = "\x1b[0m"

// Paint shows already cleaned text in a style, if the screen has colour.
func (s *Screen) Paint(style Style, text string) string {
	if !s.colour || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + reset
}
