// Package skills holds the Agent Skill that ships with code-runner, so that the binary can install it.
package skills

import _ "embed" // for the directive below

// CodeRunner is the SKILL.md that teaches an agent to write a job and to act on its correction.
//
//go:embed code-runner/SKILL.md
var CodeRunner string
