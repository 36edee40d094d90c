// Package versioned reads stored JSON records, each of which has its format in the field "version".
package versioned

import (
	"encoding/json"
	"fmt"
)

// FormatError means that another release wrote a record.
type FormatError struct{ Found, Known int }

func (e FormatError) Error() string {
	return fmt.Sprintf("it has format %d, and this code-runner reads %d: use the version that wrote it", e.Found, e.Known)
}

// Decode reads a record of the known format, and returns a [FormatError] for any other.
// It looks at the version first, since the other fields of another format may have other types.
func Decode(data []byte, known int, into any) error {
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if head.Version != known {
		return FormatError{Found: head.Version, Known: known}
	}
	return json.Unmarshal(data, into)
}
