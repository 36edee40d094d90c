package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// The values of a forge's kind. Forgejo has Gitea's API.
const (
	ForgeGitHub  = "github"
	ForgeGitLab  = "gitlab"
	ForgeGitea   = "gitea"
	ForgeForgejo = "forgejo"
)

// Forge is a server on which this host may open pull requests and read issues.
type Forge struct {
	Kind     string `yaml:"kind"`
	URL      string `yaml:"url"`
	TokenEnv string `yaml:"token_env"`
}

var (
	apiPath = lazyregexp.New(`/api/v\d+/*$`)

	// tokenShape matches tokens that would also pass for a variable's name.
	tokenShape = lazyregexp.New(`^(gh[pousr]_|github_pat_|[0-9a-f]{40}$)`)
)

func (c *Config) validateForges() error {
	var problems []error
	first := map[string]int{}
	for i, forge := range c.Forges {
		for _, fault := range forge.faults() {
			problems = append(problems, fmt.Errorf("forges[%d]: %s", i, fault))
		}
		address := strings.ToLower(strings.TrimRight(forge.URL, "/"))
		if earlier, taken := first[address]; taken && address != "" {
			problems = append(problems, fmt.Errorf("forges[%d]: url is that of forges[%d]: keep one of them", i, earlier))
			continue
		}
		first[address] = i
	}
	return errors.Join(problems...)
}

// faults never quotes a value that might be a token.
func (f Forge) faults() (faults []string) {
	if !slices.Contains([]string{ForgeGitHub, ForgeGitLab, ForgeGitea, ForgeForgejo}, f.Kind) {
		faults = append(faults, fmt.Sprintf("kind is %.20q: use github, gitlab, gitea or forgejo", f.Kind))
	}
	address, err := url.Parse(f.URL)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		faults = append(faults, "url is not an http or https URL, or is missing: write the forge's front page, such as https://git.example.com")
	case address.User != nil || address.RawQuery != "" || address.Fragment != "":
		faults = append(faults, "url holds a login, a query or a fragment: write only the forge's front page, and name the token's variable in token_env")
	case apiPath.MatchString(address.Path) || strings.EqualFold(address.Host, "api.github.com"):
		faults = append(faults, "url is the address of the API: write the forge's front page, such as https://github.com")
	}
	if !variableName.MatchString(f.TokenEnv) || tokenShape.MatchString(f.TokenEnv) {
		faults = append(faults, "token_env is not a variable's name, or is missing: put the token in a variable, and its name here")
	}
	return faults
}
