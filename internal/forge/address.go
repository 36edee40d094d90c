package forge

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

// address is a git remote's URL, or a page's, in parts.
type address struct {
	web        bool // http or https
	host, port string
	path       string // without slashes at its ends
}

var scpLike = lazyregexp.New(`^(?:[^/@]+@)?(\[[^\]/]+\]|[^/:\[]+):(.*)$`)

// parseAddress returns the zero address for a path on this host, and for what is no URL.
func parseAddress(text string) address {
	if parts := scpLike.FindStringSubmatch(text); parts != nil && !strings.Contains(text, "://") {
		return address{host: strings.ToLower(strings.Trim(parts[1], "[]")), path: strings.Trim(parts[2], "/")}
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "file" {
		return address{}
	}
	a := address{web: u.Scheme == "http" || u.Scheme == "https", host: strings.ToLower(u.Hostname()), port: u.Port(), path: strings.Trim(u.Path, "/")}
	if u.Scheme == "http" && a.port == "80" || u.Scheme == "https" && a.port == "443" {
		a.port = ""
	}
	return a
}

// below returns an address's path within the forge, and false if it is not on the forge.
// SSH has a port of its own, and usually no part of the forge's own path.
func (f *Forge) below(a address) (string, bool) {
	site := parseAddress(f.URL())
	rest, within := strings.CutPrefix(a.path, site.path+"/")
	if a.web {
		return rest, a.host == site.host && a.port == site.port && (within || site.path == "")
	}
	if !strings.Contains(rest, "/") { // the owner has the name of the forge's path
		rest = a.path
	}
	return rest, slices.Contains([]string{site.host, "ssh." + site.host, "altssh." + site.host}, a.host)
}

// serving returns the forges that an address may be on. A web address has at most one.
func serving(forges []*Forge, a address) []*Forge {
	found := slices.DeleteFunc(slices.Clone(forges), func(f *Forge) bool {
		_, on := f.below(a)
		return a.host == "" || !on
	})
	if a.web && len(found) > 1 {
		return []*Forge{slices.MaxFunc(found, func(a, b *Forge) int { return cmp.Compare(len(a.site.Path), len(b.site.Path)) })}
	}
	return found
}

// repository returns nil unless a path can be that of a repository on the forge.
func (f *Forge) repository(path string) *Repository {
	name := strings.TrimSuffix(path, ".git")
	parts := strings.Split(name, "/")
	isOdd := func(part string) bool { return part == "" || part == "." || part == ".." }
	if len(parts) < 2 || len(parts) > 2 && !f.dialect.nests() || slices.ContainsFunc(parts, isOdd) {
		return nil
	}
	return &Repository{forge: f, name: name}
}

const addForge = "add its kind, url and token_env to forges in the config of the host that runs the job"

// Match returns the repository that the first of some URLs on a known forge names.
// They are spellings of one git remote. It contacts no host.
func Match(forges []*Forge, urls ...string) (*Repository, error) {
	var unfit error
	for _, text := range urls {
		a := parseAddress(text)
		found := serving(forges, a)
		if len(found) == 0 {
			continue
		}
		if len(found) > 1 {
			return nil, problem.New(Unusable, "use the repository's http or https URL", "%s may be on %s or on %s", git.Redact(text), found[0].URL(), found[1].URL())
		}
		path, _ := found[0].below(a)
		if r := found[0].repository(path); r != nil {
			return r, nil
		}
		unfit = problem.New(Unusable, "check that URL, and that the forge's url in the config has any path under which it is served",
			"%s does not name an owner and a repository on %s", git.Redact(text), found[0].URL())
	}
	if unfit != nil {
		return nil, unfit
	}
	return nil, problem.New(Unusable, addForge, "%s is on no configured forge, so no pull request can be opened", git.Redact(cmp.Or(urls...)))
}
