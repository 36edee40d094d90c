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

func (s *Sandbox) describeLimits() []Finding { return nil }

func checkScratch(string) error { return nil }
