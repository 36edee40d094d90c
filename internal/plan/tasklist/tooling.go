package tasklist

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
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
	qualityHeading = lazyregexp.New(`(?i)quality (commands|gates|checks)`)
	toolingHeading = lazyregexp.New(`(?i)verification|tooling`)

	// noCheck matches the label of a command that never ends, or that is there to change something.
	noCheck        = lazyregexp.New(`(?i)\b(install|set ?up|dev|serve|server|start|watch|clean|fix|deploy|release|publish)\b`)
	watches        = lazyregexp.New(`[:-]watch\b`)
	endToEndLabel  = lazyregexp.New(`(?i)e2e|end.to.end|smoke`)
	serverLabel    = lazyregexp.New(`(?i)\bserver?\b|^start\b`)
	devServerLabel = lazyregexp.New(`(?i)\bdev(elopment)?[ -]server\b`)
	healthLabel    = lazyregexp.New(`(?i)health|ready|endpoint`)
	healthPath     = lazyregexp.New("^`?(?:GET +)?(/[^\\s`]*)")

	loopback = lazyregexp.New("(?:https?://)?(?:localhost|127\\.0\\.0\\.1):\\d+[^\\s`|)]*")
	port     = lazyregexp.New(`(?i)\bport\b\D{0,12}(\d{2,5})\b`)
	number   = lazyregexp.New(`\b\d{4,5}\b`)
)

// readTooling takes commands only from the sections that are there for them, and from a line about a dev server.
func readTooling(research string) tooling {
	var t tooling
	var health, about string
	for _, e := range entriesOf(research) {
		inQuality := qualityHeading.MatchString(e.headings)
		inTooling := toolingHeading.MatchString(e.headings) || devServerLabel.MatchString(e.line)
		if inTooling {
			about += e.line + "\n"
		}
		commands := slices.DeleteFunc(e.commands(), func(command string) bool { return inQuality && watches.MatchString(command) })
		path := healthPath.FindStringSubmatch(e.value)
		switch {
		case inTooling && healthLabel.MatchString(e.label) && path != nil:
			health = cmp.Or(health, path[1])
		case len(commands) == 0 || !inTooling && !inQuality:
		case endToEndLabel.MatchString(e.label):
			if strings.Contains(commands[0], " ") { // one word only names the tool
				t.EndToEnd = cmp.Or(t.EndToEnd, commands[0])
			}
		case inTooling && serverLabel.MatchString(e.label) && !healthLabel.MatchString(e.label):
			t.Server = cmp.Or(t.Server, commands[0])
		case inQuality && !noCheck.MatchString(e.label):
			t.Quality = text.Unique(append(t.Quality, commands...))
		}
	}
	t.Address = addressIn(about, t.Server, health)
	return t
}

// remarks tell a person what was taken from a research.md, since a command that it words oddly is missed.
func (t tooling) remarks(research string) (all []string) {
	switch {
	case len(t.Quality) > 0:
		all = append(all, "The quality commands of research.md are: "+strings.Join(mapped(t.Quality, code), ", ")+".")
	case research != "":
		all = append(all, `Warning: research.md gives no command under a heading "Quality Commands", so V4 runs only the tests.`)
	}
	if t.Server != "" && t.Address == "" && t.EndToEnd == "" {
		all = append(all, "Warning: research.md gives the server no port and no E2E command, so VE2 shows only that it keeps running.")
	}
	return all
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
