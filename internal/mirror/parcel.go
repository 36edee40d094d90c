package mirror

import "fmt"

// Parcel returns a commit that has not landed, in the form in which another mirror that has
// its parent can take it in. The files of Git LFS are not uploaded before a landing, so
// a commit that adds one has no parcel.
func (m *Mirror) Parcel(commit string) ([]byte, error) {
	large, err := m.largeFiles(commit)
	if err != nil {
		return nil, err
	}
	if len(large) > 0 {
		return nil, fmt.Errorf("commit %.12s has files in Git LFS", commit)
	}
	return m.Objects.Pack(commit)
}
