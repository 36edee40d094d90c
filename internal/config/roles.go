package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/proto"
)

var roleNames = []string{string(proto.RoleChange), string(proto.RoleTests), string(proto.RoleBlindTests), string(proto.RoleReview), string(proto.RolePlan)}

// BackendNameFor returns the name of the backend that begins a job: its role's, or else its own.
func (c *Config) BackendNameFor(job *proto.Job) string {
	role := cmp.Or(job.Role, proto.RoleChange)
	return cmp.Or(c.Roles[string(role)], job.Backend)
}

func (c *Config) validateRoles() error {
	var problems []error
	for _, role := range slices.Sorted(maps.Keys(c.Roles)) {
		if !slices.Contains(roleNames, role) {
			problems = append(problems, fmt.Errorf("roles: %.80q is not a role; the roles are %s", role, strings.Join(roleNames, ", ")))
		} else if _, _, err := c.Backend(c.Roles[role]); err != nil {
			problems = append(problems, fmt.Errorf("roles.%s: %w", role, err))
		}
	}
	return errors.Join(problems...)
}
