package mirror

import (
	"strings"
	"testing"
)

func TestAPointerCountsAsTheFileForWhichItStands(t *testing.T) {
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\n"
	for content, want := range map[string]int64{
		pointer + "size 5000000000\n": 5_000_000_000,
		pointer + "size many\n":       int64(len(pointer)) + 10,
		"size 5000000000\n":           16,
	} {
		if got := checkedOutSize(content); got != want {
			t.Errorf("%q counts as %d bytes, want %d", content, got, want)
		}
	}
}
