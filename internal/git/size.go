package git

import "github.com/go-git/go-git/v5/plumbing"

// IsLargerThan reports, without reading its content, whether an object is known to
// have more than limit bytes. One that is missing or damaged is not, and reading it will say why.
func (o *Objects) IsLargerThan(hash plumbing.Hash, limit int64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	size, err := o.storage.EncodedObjectSize(hash)
	return err == nil && size > limit
}
