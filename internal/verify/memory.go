package verify

// memory is what a Verifier has seen of each tree. Its zero value is ready for use.
type memory struct{}
