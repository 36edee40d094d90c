package briefing

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/testfile"
)

// maxFailing is how many failing tests are looked for. More seldom say more.
const maxFailing = 3

// findFailingTests points to the definitions of the first failing tests: in the files
// that are already pointed to, or else wherever a search finds them.
func (s *Survey) findFailingTests() {
	var missing []string
	for i, id := range s.clues.Failing[:min(len(s.clues.Failing), maxFailing)] {
		if at, found := s.definitionOf(id); found {
			s.mark(at.name, at.line, failingTest/float64(1+i))
		} else if name := testName(id); name != "" {
			missing = append(missing, name)
		}
	}
	found := s.search(missing, func(name string) bool {
		return strings.Contains(strings.ToLower(name), "test") || strings.Contains(name, "spec") || path.Ext(name) == ".rs"
	})
	for i, name := range missing {
		var holders []string
		for _, at := range found[name].definitions {
			holders = append(holders, at.name)
		}
		holders = s.likeliest(slices.Compact(holders))
		for _, at := range found[name].definitions {
			if slices.Contains(holders, at.name) {
				s.mark(at.name, at.line, failingTest/float64(1+i))
			}
		}
	}
}

// definitionOf looks for a test by its name, or by the title that its id ends with.
func (s *Survey) definitionOf(id string) (at location, found bool) {
	name := testName(id)
	longest := 0
	for _, f := range s.files {
		for _, part := range f.sections {
			isTitle := strings.Contains(part.name, " ") && strings.HasSuffix(id, part.name)
			if (isTitle || part.name == name) && len(part.name) > longest {
				at = location{f.name, part.head}
				longest = len(part.name)
			}
		}
	}
	return at, longest > 0
}

var goTest = lazyregexp.New(`\b((?:Test|Example|Fuzz)\w*)(?:/|$)`)

// testName returns the function in a test's id, without its parameters or subtests.
func testName(id string) (name string) {
	if m := goTest.FindStringSubmatch(id); m != nil {
		return m[1]
	}
	if i := strings.IndexAny(id, "[("); i > 0 {
		id = id[:i]
	}
	for _, word := range identifiers(id) {
		name = word
	}
	return name
}

// tests returns the first files that are pointed to and that check something: tests, and the check's own script.
func (s *Survey) tests() (tests []*file) {
	for _, f := range s.files {
		checks := f.test || strings.Contains(s.clues.Command, f.name) || len(f.marks) > 0 && testfile.Defines(f.content)
		if checks && len(tests) < maxFailing+1 {
			tests = append(tests, f)
		}
	}
	return tests
}

var testAffix = lazyregexp.New(`^(?:test|spec)[-_.]|[-_.](?:tests?|spec|unittest)$|(?:Tests?|Spec|IT)$|^Test`)

// followTests points to the file that each test is named after, and to those that it imports.
func (s *Survey) followTests() {
	for _, test := range s.tests() {
		if subject := testAffix.ReplaceAllString(stem(test.name), ""); subject != stem(test.name) {
			for _, name := range s.modules(test, subject) {
				s.pointAt(name, testedFile)
			}
		}
		// Among many imports, each says less.
		const few, most = 3, 12
		imported := s.imports(test)
		for _, name := range imported[:min(len(imported), most)] {
			s.pointAt(name, importedFile*few/float64(max(len(imported), few)))
		}
	}
}

// namesInTests returns the identifiers in the tests that are pointed to, those of the failing lines first.
func (s *Survey) namesInTests(most int) (names []string) {
	add := func(lines []string) {
		for _, line := range lines {
			for at, word := range identifiers(line) {
				after := line[at+len(word):]
				used := strings.HasPrefix(after, "(") || strings.HasPrefix(after, "{") || strings.HasPrefix(after, "::") || isCompound(word) || isUpper(word[0])
				if used && isName(word) && len(names) < most && !isPreamble(line) && !slices.Contains(names, word) {
					names = append(names, word)
				}
			}
		}
	}
	for _, test := range s.tests() {
		marked := slices.Sorted(maps.Keys(test.marks))
		for _, line := range marked {
			add(test.lines[line : line+1])
		}
		for _, line := range marked {
			part := test.sectionAt(line)
			add(test.lines[part.start:part.end])
		}
		if len(marked) == 0 && len(test.content) <= smallFile {
			add(test.lines)
		}
	}
	return names
}

func (f *file) sectionAt(line int) section {
	i, _ := slices.BinarySearchFunc(f.sections, line, func(s section, line int) int { return s.end - 1 - line })
	return f.sections[i]
}
