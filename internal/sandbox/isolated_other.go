//go:build !linux

package sandbox

import (
	"context"
	"runtime"
)

func (s *Session) runIsolated(context.Context, Command, string, *capture) (int, error) {
	return 0, hostLacks("run the worker in a Linux virtual machine, "+orModeNone,
		"namespaces need Linux, and this is %s", runtime.GOOS)
}

// Standby has nothing to begin on this system.
type Standby struct{}

// StandBy returns nil.
func (s *Sandbox) StandBy(bool) *Standby { return nil }

// Close does nothing.
func (*Standby) Close() {}

func (s *Sandbox) describeLimits() []Finding { return nil }

func checkScratch(string) error { return nil }
