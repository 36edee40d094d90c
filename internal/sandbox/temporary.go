package sandbox

import (
	"slices"
	"strings"
)

// listTemporary lists the upper levels of the folders that each command gets afresh, without what is mounted in them.
const listTemporary = `command -p find /tmp /var/tmp /dev/shm -xdev -maxdepth 3 -print0 2>/dev/null`

// readTemporary returns the paths that are in an [observed] script's second listing and not in
// its first, each folder before what it holds.
func readTemporary(dir string) []string {
	before := strings.Split(readNote(dir, "temporary-before"), "\x00")
	var made []string
	for name := range strings.SplitSeq(readNote(dir, "temporary-after"), "\x00") {
		if name != "" && !slices.Contains(before, name) {
			made = append(made, name)
		}
	}
	return made
}
