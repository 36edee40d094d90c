//go:build !linux

package sandbox

import (
	"context"
	"fmt"
	"runtime"
)

func (s *Session) runIsolated(context.Context, Command, string, *capture) (int, error) {
	return 0, &hostError{
		cause: fmt.Errorf("namespaces need Linux, and this is %s", runtime.GOOS),
		fix:   "run the worker in a Linux virtual machine, " + orModeNone,
	}
}

func (s *Sandbox) describeLimits() []Finding { return nil }

func checkScratch(string) error { return nil }
