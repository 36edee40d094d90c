package model

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/lazyregexp"
)

const betaHeader = "Anthropic-Beta"

// errorHeader matches the headers of a server's error that a program is shown.
var errorHeader = lazyregexp.New(`^(Content-Type|Retry-After(-Ms)?|X-Should-Retry|(X-)?Request-Id|(X|Anthropic)-Ratelimit-.*)$`)

// passedHeaders returns what the server may see of a program's headers and
// query, and the betas that it may not. The operator's own headers always hold.
func (g *Gateway) passedHeaders(r *http.Request) (header http.Header, query url.Values, dropped []string) {
	backend := g.client.backend
	header = http.Header{}
	for _, name := range providers().Gateway.Headers[backend.API] {
		if value := r.Header.Get(name); value != "" && !configures(backend, name) {
			header.Set(name, value)
		}
	}
	if backend.API != config.APIAnthropic {
		return header, nil, nil
	}
	betas, dropped := mergeBetas(betasOf(g.client.header), betasOf(r.Header))
	if len(betas) > 0 {
		header.Set(betaHeader, strings.Join(betas, ","))
	}
	if r.URL.Query().Get("beta") == "true" {
		query = url.Values{"beta": {"true"}}
	}
	return header, query, dropped
}

// mergeBetas adds a program's betas to the operator's, but for those that cost more.
func mergeBetas(operators, programs []string) (betas, dropped []string) {
	betas = operators
	for _, beta := range programs {
		switch {
		case slices.Contains(betas, beta):
		case providers().Gateway.DearBetas.in(beta):
			dropped = append(dropped, "anthropic-beta: "+beta)
		default:
			betas = append(betas, beta)
		}
	}
	return betas, dropped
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
