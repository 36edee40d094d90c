package model

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	redacted         = "[redacted]"
	maxMessageLength = 600
	// Shorter keys are placeholders such as "ollama", which a reply may rightly hold.
	shortestRealKey = 12
)

var (
	variable   = lazyregexp.New(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
	secretName = lazyregexp.New(`(?i)auth|key|token|secret|cookie|sig|password`)
)

// secrets are a backend's credentials, longest first.
type secrets []secret

type secret struct {
	plain     string
	spellings *regexp.Regexp // with any of its signs escaped, as in JSON or a URL
}

// credentials returns the headers of every request, and what must never be shown.
func credentials(backend config.Backend, address *url.URL) (http.Header, secrets, error) {
	var found secrets
	var err error
	lookup := func(name string) string {
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" {
			err = fmt.Errorf("the variable %s is empty or not set", name)
		} else if strings.ContainsFunc(value, unicode.IsControl) {
			err = fmt.Errorf("the variable %s holds more than one line", name)
		}
		found.add(value)
		return value
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"code-runner"}}
	keyHeader, scheme := "Authorization", "Bearer "
	if backend.API == config.APIAnthropic {
		keyHeader, scheme = "X-Api-Key", ""
		header.Set("Anthropic-Version", "2023-06-01")
	}
	if backend.APIKeyEnv != "" {
		header.Set(keyHeader, scheme+lookup(backend.APIKeyEnv))
	}
	for name, value := range backend.Headers {
		value = variable.ReplaceAllStringFunc(value, func(reference string) string { return lookup(reference[2 : len(reference)-1]) })
		header.Set(name, value)
		if secretName.MatchString(name) {
			found.add(value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	if password, ok := address.User.Password(); ok {
		found.add(password)
		found.add(base64.StdEncoding.EncodeToString([]byte(address.User.Username() + ":" + password)))
	}
	for name, values := range address.Query() {
		if secretName.MatchString(name) {
			found.add(values[0])
		}
	}
	slices.SortFunc(found, func(a, b secret) int { return cmp.Compare(len(b.plain), len(a.plain)) })
	return header, found, err
}

func (s *secrets) add(plain string) {
	if plain == "" {
		return
	}
	var pattern strings.Builder
	for _, r := range plain {
		literal := regexp.QuoteMeta(string(r))
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			pattern.WriteString(literal)
			continue
		}
		inURL := regexp.QuoteMeta(url.QueryEscape(string(r)))
		fmt.Fprintf(&pattern, `(?:\\*%s|(?i:\\+u%04x|%%%02x|%s))`, literal, r, r, inURL)
	}
	*s = append(*s, secret{plain: plain, spellings: regexp.MustCompile(pattern.String())})
}

func (s secrets) remove(text string, shortest int) string {
	for _, secret := range s {
		if len(secret.plain) >= shortest {
			text = secret.spellings.ReplaceAllLiteralString(text, redacted)
		}
	}
	return text
}

// trimStart removes the start of a secret from the end of a text that may have been cut short.
func (s secrets) trimStart(text string) string {
	for _, secret := range s {
		for length := len(secret.plain) - 1; length >= shortestQuotedKey; length-- {
			if rest, found := strings.CutSuffix(text, secret.plain[:length]); found {
				return rest
			}
		}
	}
	return text
}

// clean makes a server's words one short printable line. It cuts last, so that
// no part of a key is left at the cut.
func (s secrets) clean(message string) string {
	return text.Fit(text.OneLine(s.remove(message, 1)), maxMessageLength)
}

// removeFromReply covers proxies that report their errors as the model's words.
func (s secrets) removeFromReply(reply *Reply) {
	reply.Text = s.remove(reply.Text, shortestRealKey)
	for i, call := range reply.Calls {
		reply.Calls[i].Arguments = s.remove(call.Arguments, shortestRealKey)
	}
}
