package chaos

import (
	"fmt"
	"strings"
)

// Jobs and people share three files. Each adds a line of its own to a slot, and
// may append it to the changelog too. Lines in different slots merge, and lines in
// the same slot conflict. The changelog merges by git's union driver.
const (
	changelog = "CHANGELOG"
	slotCount = 80
)

// line is one line of one file.
type line struct{ file, text string }

func (l line) String() string { return fmt.Sprintf("%q in %s", l.text, l.file) }

// slot returns the line below which the authors who use slot n add theirs.
func slot(n int) line {
	return line{file: []string{"even.txt", "odd.txt"}[n%2], text: fmt.Sprintf("slot %d", n)}
}

// firstLines are the lines of the first commit.
func firstLines() []line {
	lines := []line{{".gitattributes", changelog + " merge=union"}, {changelog, "Changes"}}
	for n := range slotCount {
		lines = append(lines, slot(n))
	}
	return lines
}

func firstFiles() map[string]string {
	files := map[string]string{}
	for _, l := range firstLines() {
		files[l.file] += l.text + "\n"
	}
	return files
}

// place says where an author adds its line.
type place struct {
	slot      int
	changelog bool
}

// lines returns the lines that adding text makes.
func (p place) lines(text string) []line {
	lines := []line{{slot(p.slot).file, text}}
	if p.changelog {
		lines = append(lines, line{changelog, text})
	}
	return lines
}

// command returns a shell command that adds text. It leaves alone a file that has
// the text already, since a job that goes back to its model keeps what did merge.
func (p place) command(text string) string {
	const insert = `grep -qxF '%[1]s' %[2]s || { new=$(awk '{print} $0 == "%[3]s" {print "%[1]s"}' %[2]s) && echo "$new" > %[2]s; }`
	at := slot(p.slot)
	commands := []string{fmt.Sprintf(insert, text, at.file, at.text)}
	if p.changelog {
		commands = append(commands, fmt.Sprintf(`grep -qxF '%[1]s' %[2]s || echo '%[1]s' >> %[2]s`, text, changelog))
	}
	return strings.Join(commands, "\n")
}
