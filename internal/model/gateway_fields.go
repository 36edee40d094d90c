package model

import (
	"slices"
	"strings"
)

// keepKnown removes from fields whatever known does not name, and returns the
// names of what it removed. prefix leads to fields from the top of the request.
func keepKnown(fields object, prefix string, known []string) (dropped []string) {
	for name, value := range fields {
		path := prefix + name
		inner, isObject := value.(object)
		switch {
		case value == nil:
			delete(fields, name)
		case slices.Contains(known, path) && !strings.Contains(name, "."):
		case isObject && slices.ContainsFunc(known, func(other string) bool { return strings.HasPrefix(other, path+".") }):
			dropped = append(dropped, keepKnown(inner, path+".", known)...)
		default:
			delete(fields, name)
			dropped = append(dropped, path)
		}
	}
	return dropped
}
