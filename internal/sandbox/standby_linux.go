package sandbox

import (
	"sync"

	"github.com/coderunner/code-runner/internal/sandbox/pid1"
)

// Standby begins a session's next sandbox while other work goes on, since to make namespaces and
// show the host's files takes longer than many a command. It holds at most one, in which nothing
// has run. A command gets that one only if it would have been built the same.
//
// A nil Standby begins nothing. It is safe for concurrent use.
type Standby struct {
	mu     sync.Mutex
	next   chan *firstProcess // yields the process, or nil if it did not start
	closed bool
}

// StandBy begins a sandbox for the first command of a session that is yet to be opened.
// The Standby must be closed.
func (s *Sandbox) StandBy(network bool) *Standby {
	if !s.Isolated() {
		return nil
	}
	standby := &Standby{}
	standby.start(network, nil)
	return standby
}

// Close ends the sandbox that no command has taken.
func (s *Standby) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	if unused := s.take(); unused != nil {
		unused.close()
	}
}

// start begins a sandbox unless there is one, and builds its base if that is known.
func (s *Standby) start(network bool, base *pid1.Base) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.next != nil {
		return
	}
	next := make(chan *firstProcess, 1)
	s.next = next
	go func() {
		first, err := startFirst(network, nil) // a command will meet any error again, and report it
		if err == nil && base != nil {
			first.sendBase(base)
		}
		next <- first
	}()
}

// take returns nil if no sandbox has been begun.
func (s *Standby) take() *firstProcess {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	next := s.next
	s.next = nil
	s.mu.Unlock()
	if next == nil {
		return nil
	}
	return <-next
}
