//go:build !linux

package markdown

import "os"

// holdOffWriters does nothing, since only Linux has leases.
func holdOffWriters(*os.File) (held bool) { return false }
