package config

import (
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

// Size is a number of bytes. A config file may write it as 512MB or 4GiB.
type Size int64

var sizeForm = lazyregexp.New(`^(\d+(?:\.\d+)?) *(?:([kmgt])(i?)(b?)|b?)$`)

// UnmarshalText reads a size. KB, MB, GB and TB count in thousands; KiB and so
// on, and the bare letters of "4g", count in 1024s.
func (s *Size) UnmarshalText(text []byte) error {
	parts := sizeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(text))))
	if parts == nil {
		return problem.New(BadSetting, "write one such as 512MB or 4GiB", "%q is not a size", text)
	}
	bytes, err := strconv.ParseFloat(parts[1], 64)
	base := 1024.0
	if parts[3] == "" && parts[4] == "b" {
		base = 1000
	}
	if parts[2] != "" {
		for range strings.Index("kmgt", parts[2]) + 1 {
			bytes *= base
		}
	}
	if err != nil || bytes >= 1<<62 {
		return problem.New(BadSetting, "write a size such as 512MB or 4GiB", "%q is larger than any disk", text)
	}
	*s = Size(bytes)
	return nil
}

// String writes the size in the largest binary unit that it fills.
func (s Size) String() string {
	value := float64(s)
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for value >= 1024 && len(units) > 1 {
		value /= 1024
		units = units[1:]
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + units[0]
}
