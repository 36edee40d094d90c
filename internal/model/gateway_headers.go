package model

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
)

const (
	betaHeader    = "Anthropic-Beta"
	versionHeader = "Anthropic-Version"
)

// errorHeader matches the headers of a server's error that a program is shown.
var errorHeader = regexp.MustCompile(`^(Content-Type|Retry-After(-Ms)?|X-Should-Retry|(X-)?Request-Id|(X|Anthropic)-Ratelimit-.*)$`)

// passedHeaders returns what the server may see of a program's headers and
// query, and the betas that it may not. The operator's own headers always hold.
func (g *Gateway) passedHeaders(r *http.Request) (header http.Header, query url.Values, dropped []string) {
	if g.client.backend.API != config.APIAnthropic {
		return nil, nil, nil
	}
	header = http.Header{}
	if version := r.Header.Get(versionHeader); version != "" && !configures(g.client.backend, versionHeader) {
		header.Set(versionHeader, version)
	}
	betas := betasOf(g.client.header)
	for _, beta := range betasOf(r.Header) {
		switch {
		case slices.Contains(betas, beta):
		case slices.ContainsFunc(dearBetas, func(start string) bool { return strings.HasPrefix(strings.ToLower(beta), start) }):
			dropped = append(dropped, "anthropic-beta: "+beta)
		default:
			betas = append(betas, beta)
		}
	}
	if len(betas) > 0 {
		header.Set(betaHeader, strings.Join(betas, ","))
	}
	if r.URL.Query().Get("beta") == "true" {
		query = url.Values{"beta": {"true"}}
	}
	return header, query, dropped
}

func betasOf(header http.Header) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(header.Values(betaHeader), ","), ",", " "))
}

func configures(backend config.Backend, header string) bool {
	for name := range backend.Headers {
		if strings.EqualFold(name, header) {
			return true
		}
	}
	return false
}
