package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// deferCollection lets the heap reach 32 MB, and not Go's 4, before it is first collected.
// Most single jobs end before that, and save a tenth of their CPU time.
func deferCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(800)
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
