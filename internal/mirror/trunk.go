package mirror

import (
	"context"
	"slices"
	"strings"
)

// trunkNames are what projects call the branch that others are merged into.
var trunkNames = []string{"main", "master", "trunk", "develop"}

// Trunks lists those of the usual names for a main line that the source has, as a
// branch of its own or of its origin.
func (m *Mirror) Trunks(ctx context.Context) ([]string, error) {
	listing, err := m.contact(ctx, m.Git(), askTimeout, append([]string{"ls-remote", remote}, trunkNames...)...)
	refs := strings.Fields(listing)
	return slices.DeleteFunc(slices.Clone(trunkNames), func(name string) bool {
		return !slices.Contains(refs, headsPrefix+name) && !slices.Contains(refs, remotesPrefix+"origin/"+name)
	}), err
}
