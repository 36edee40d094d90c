package line

import (
	"context"
	"errors"
)

// ErrChanged means that a swap lost to another write.
var ErrChanged = errors.New("the line has changed")

// Store is where a fleet keeps its lines. Its calls give up after some seconds without an answer.
type Store interface {
	// Read returns the zero Record and revision if there is no such line.
	Read(ctx context.Context, key string) (r Record, revision uint64, err error)
	// Swap writes a record if the stored one still has that revision, or returns ErrChanged.
	Swap(ctx context.Context, key string, revision uint64, r Record) error
	// Watch returns a function that waits until a line may have changed, or about a second at most.
	Watch(key string) (wait func(context.Context) error, stop func(), err error)

	// Hold shows an entry's owner to be alive, until release or soon after its death.
	Hold(ctx context.Context, key, entryID string) (release func(), err error)
	IsHeld(ctx context.Context, key, entryID string) (bool, error)

	// PutParcel and GetParcel carry an entry's commit to the hosts of those behind it.
	PutParcel(ctx context.Context, commit string, parcel []byte) error
	GetParcel(ctx context.Context, commit string) ([]byte, error)
}
