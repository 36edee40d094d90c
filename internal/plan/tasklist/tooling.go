package tasklist

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
)

// tooling is what a research.md says of how the project is checked and run.
type tooling struct {
	Quality  []string // commands that need no server
	Server   string   // the command that starts it, if there is one
	Address  string   // a URL that answers once it is ready, if one is known
	EndToEnd string   // the command that tests it
}

var (
	// entry matches a row, an item or a sentence: its label, and then its value in backticks or after a colon or a bar.
	entry = regexp.MustCompile("^[\\s|*_>+-]*([^`]*?)[\\s|*_:]*`([^`]+)`|^[\\s|*_>+-]*(\\pL[^:|]*?)[*_\\s]*[:|][*_\\s]*([^|]*[^|\\s])")

	qualityHeading = regexp.MustCompile(`(?i)quality (commands|gates|checks)`)
	toolingHeading = regexp.MustCompile(`(?i)verification|tooling`)

	qualityLabel   = regexp.MustCompile(`(?i)lint|type|test|build|format|vet`)
	endToEndLabel  = regexp.MustCompile(`(?i)e2e|end.to.end|smoke`)
	serverLabel    = regexp.MustCompile(`(?i)\bserver?\b|^start\b`)
	devServerLabel = regexp.MustCompile(`(?i)\bdev(elopment)?[ -]server\b`)
	healthLabel    = regexp.MustCompile(`(?i)health|ready|endpoint`)
	absent         = regexp.MustCompile(`(?i)^\W*(none|n/?a|no|not)\b|^\W*$`)

	loopback = regexp.MustCompile("(?:https?://)?(?:localhost|127\\.0\\.0\\.1):\\d+[^\\s`|)]*")
	port     = regexp.MustCompile(`(?i)\bport\b\D{0,12}(\d{2,5})\b`)
	number   = regexp.MustCompile(`\b\d{4,5}\b`)
)

// readTooling takes commands only from the sections that are there for them, and from a line about a dev server.
func readTooling(research string) tooling {
	var t tooling
	var section, health, about string
	for line := range strings.Lines(research) {
		if strings.HasPrefix(line, "#") {
			section = line
			continue
		}
		inTooling := toolingHeading.MatchString(section) || devServerLabel.MatchString(line)
		if inTooling {
			about += line
		}
		match := entry.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		label, value := match[1]+match[3], strings.TrimSpace(match[2]+match[4])
		isCommand := isCommand(value, match[2] != "")
		switch {
		case inTooling && healthLabel.MatchString(label) && strings.HasPrefix(value, "/"):
			health = cmp.Or(health, strings.Fields(value)[0])
		case !isCommand || !inTooling && !qualityHeading.MatchString(section):
		case endToEndLabel.MatchString(label) && strings.Contains(value, " "):
			t.EndToEnd = cmp.Or(t.EndToEnd, value)
		case inTooling && serverLabel.MatchString(label) && !healthLabel.MatchString(label):
			t.Server = cmp.Or(t.Server, value)
		case qualityHeading.MatchString(section) && qualityLabel.MatchString(label):
			t.Quality = text.Unique(append(t.Quality, value))
		}
	}
	t.Address = addressIn(about, t.Server, health)
	return t
}

// isCommand holds a value that is not in backticks to more, since that may be a table's heading or a remark.
func isCommand(value string, quoted bool) bool {
	_, err := shell.Parse(value)
	looksSo := quoted || strings.Contains(value, " ") && value[:1] == strings.ToLower(value[:1])
	return err == nil && looksSo && !absent.MatchString(value) && !shell.IsProse(value) && loopback.FindString(value) != value
}

func addressIn(about, server, health string) string {
	address := strings.TrimRight(loopback.FindString(about), ".,;")
	if address == "" {
		found := number.FindString(server)
		if match := port.FindStringSubmatch(about); match != nil {
			found = match[1]
		}
		if found == "" {
			return ""
		}
		address = "localhost:" + found
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if strings.Count(strings.TrimSuffix(address, "/"), "/") == 2 { // it has no path
		return strings.TrimSuffix(address, "/") + cmp.Or(health, "/")
	}
	return address
}
